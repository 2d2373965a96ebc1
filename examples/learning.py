"""Does PCA help a nearest-neighbour classifier to read scikit-learn's 8 × 8 digits?"""

from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

import eigenlens


def main(rows=None):
    X, y = load_digits(return_X_y=True)
    result = eigenlens.evaluate(X, y, estimator=KNeighborsClassifier(), rows=rows)
    print(result)
    return result


if __name__ == "__main__":
    main()
