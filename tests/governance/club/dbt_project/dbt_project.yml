name: club
profile: club
