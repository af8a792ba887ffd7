"""An OPLS-DA study, from a data frame to its figures. The data are Wolberg's breast tumours."""

from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer

import jaxpls
from jaxpls import plot

study = load_breast_cancer(as_frame=True)
X = study.data / study.data.mean()  # The S-plot needs comparable units.
diagnosis = study.target.map({0: "malignant", 1: "benign"}).rename("diagnosis")

method = jaxpls.OPLS()
choice = jaxpls.select_classifier(X, diagnosis, 8, method=method)
test = jaxpls.permutation_test(X, diagnosis, choice.n_components, 99, statistic="q2", method=method)
opls = choice.model.model
print(choice, test, f"R2X: {opls.r2x_predictive:.3f}, {opls.r2x_orthogonal.round(3)}", sep="\n\n")

plot.report(choice, X, diagnosis).savefig("oplsda_report.pdf")
figure, (left, middle, right) = pyplot.subplots(1, 3, figsize=(14, 4), layout="constrained")
plot.scores(choice, X, color=diagnosis, ax=left)
plot.permutation_r2_q2(test, ax=middle)
plot.vip(choice, top=12, ax=right)
figure.savefig("oplsda_figure.pdf")
