import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import check_estimator

from explorer.sklearn import PLDAClassifier
from tests import dense


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_classifier_passes_check_estimator():
    results = check_estimator(PLDAClassifier())
    assert sum(result["status"] == "passed" for result in results) > 50


def test_decisions_and_factors_equal_the_joint_gaussian():
    rng = np.random.default_rng(0)
    means, speakers = dense.sample_speakers(rng, dense.random_model(rng, 5, 3), [4, 6, 3, 5])
    order, tests = rng.permutation(len(means)), rng.normal(size=(6, 5))
    means, labels = means[order], np.array(list("dbca"))[speakers[order]]
    classifier = PLDAClassifier(between_shrinkage=0).fit(means, labels)
    train, probes = (vectors - means.mean(axis=0) for vectors in (means, tests))
    train, probes = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True) for vectors in (train, probes))
    plda, zeros = classifier.plda_, np.zeros((9, 5, 5))
    sets = [train[labels == label] for label in "abcd"]
    expected = np.array(
        [
            [dense.joint_gaussian_llr(plda, each, zeros[: len(each)], probe[None], zeros[:1]) for each in sets]
            for probe in probes
        ]
    )
    dense.assert_scores_equal(classifier.decision_function(tests), expected)
    assert classifier.predict(tests).tolist() == ["abcd"[index] for index in expected.argmax(axis=1)]
    total = plda.loading @ plda.loading.T + plda.residual_covariance
    factors, actual = (probes - plda.mean) @ np.linalg.solve(total, plda.loading), classifier.transform(tests)
    assert_allclose(actual @ actual.T, factors @ factors.T, atol=1e-9)  # y is defined up to a rotation
