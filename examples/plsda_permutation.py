"""Tell patients from controls with PLS-DA, and test whether that is better than chance.

With more features than rows, PLS-DA separates even random labels on its training rows. Only
held-out errors say anything, and a permutation test says how low they go by luck.
"""

import numpy as np

import jaxpls

rng = np.random.default_rng(0)
diagnosis = np.repeat(["control", "patient"], 30)
X = rng.standard_normal((60, 100))
X[diagnosis == "patient", :8] += 1.2  # Only the first 8 metabolites differ.

choice = jaxpls.select_classifier(X, diagnosis, 4)
print(choice, choice.model, sep="\n\n")
print("\nThe first row:", choice.model.predict(X[0]), choice.model.predict_proba(X[0]).round(2))

# The count is fixed beforehand: one chosen on the true labels would favour them.
p_values = {}
for name, labels in {"true": diagnosis, "random": rng.permutation(diagnosis)}.items():
    training_error = np.mean(jaxpls.fit_classifier(X, labels, 2).predict(X) != labels)
    test = jaxpls.permutation_test(X, labels, 2, 199, statistic="balanced_error")
    p_values[name] = test.p_value
    print(
        f"{name:>6} labels: training error {training_error:.2f}, "
        f"held-out error {test.observed:.2f}, p = {test.p_value:.3f}"
    )
