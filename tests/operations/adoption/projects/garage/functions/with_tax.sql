net * 6 // 5
