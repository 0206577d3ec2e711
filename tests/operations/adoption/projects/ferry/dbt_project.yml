name: ferry
profile: ferry
