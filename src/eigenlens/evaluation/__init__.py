"""Does PCA help a learning task?"""
