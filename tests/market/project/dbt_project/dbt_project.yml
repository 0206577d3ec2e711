name: market
profile: market
