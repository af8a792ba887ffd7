"""Choose a model for the taste of 30 cheddar cheeses, and see what it says.

The data is from Kevin Dunn's process-improve (MIT licence), openmv.net/info/cheddar-cheese.
"""

from pathlib import Path

import numpy as np

import jaxpls

path = Path(__file__).with_name("cheddar.csv")
try:
    import pandas as pd

    table = pd.read_csv(path)
    X, y = table.drop(columns="Taste"), table["Taste"]
except ImportError:  # Arrays do as well, but the model then calls the columns x0, x1 and x2.
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    X, y = table[:, :3], table[:, 3]

choice = jaxpls.select_n_components(X, y)
model, count = choice.model, choice.n_components
print(choice, model, sep="\n\n")

print(
    f"\n{count} component(s) explain {model.r2y[count]:.0%} of the variation in taste, and "
    f"{choice.cv.q2_total[count]:.0%} in cheeses that were held out."
)
features = path.read_text().splitlines()[0].split(",")[:3]
for name, coefficient, vip in zip(features, model.coef, model.vip, strict=True):
    print(f"  One more unit of {name:6} predicts {coefficient:5.1f} more points (VIP {vip:.2f}).")

cheese = [5.5, 7.0, 1.5]
error = choice.cv.rmsecv_total[count]
print(f"A cheese with {cheese} should score {model.predict(cheese):.0f}, give or take {error:.0f}.")
