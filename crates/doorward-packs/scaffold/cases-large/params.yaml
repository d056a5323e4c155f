maxSize: 100
