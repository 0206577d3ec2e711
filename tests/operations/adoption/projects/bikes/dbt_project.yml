name: bikes
profile: bikes
