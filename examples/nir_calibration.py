"""From raw infrared spectra to a saved calibration that another process uses.

The 37 spectra of pectin extracts, with their yields, are from Baum and Vermue (2019), Journal of
Open Source Software 4(34), 1190. They come with process-improve: `pip install process-improve`.
"""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import jaxpls
from jaxpls import steps

source = Path(find_spec("process_improve").origin).parent / "datasets/multivariate/dtu-pectin"
table = pd.concat(map(pd.read_csv, sorted(source.glob("ftir*.csv"))), ignore_index=True)
X, y = table.drop(columns="yield_g"), table["yield_g"]

# Spectra share a unit, so they are centred but not scaled.
options = {"steps": [steps.SNV(), steps.SavitzkyGolay(9, polyorder=2, deriv=1)], "scale": False}

train, test = jaxpls.kennard_stone(X, 28, Y=y)
outliers = jaxpls.find_outliers(X.iloc[train], y.iloc[train], 3, **options)
print(outliers)
train = train[~outliers.flagged]  # In real work, first find out what went wrong with them.

choice = jaxpls.select_n_components(X.iloc[train], y.iloc[train], 8, **options)
monitor = jaxpls.calibrate(X.iloc[train], y.iloc[train], choice.n_components, **options)
evaluation = jaxpls.evaluate(monitor, X.iloc[test], y.iloc[test])
print(choice, evaluation, sep="\n")

# This program knows nothing of the pretreatment.
IN_PRODUCTION = """
import jaxpls, pandas as pd

monitor, spectra = jaxpls.load("pectin.npz"), pd.read_csv("new.csv", index_col=0)
lower, upper = monitor.predict_interval(spectra)
report = {"yield_g": monitor.model.predict(spectra), "lower": lower, "upper": upper}
print(pd.DataFrame(report | {"flagged": monitor.check(spectra).flagged}, spectra.index).round(3))
"""
with TemporaryDirectory() as folder:
    jaxpls.save(Path(folder, "pectin.npz"), monitor)
    X.iloc[test].to_csv(Path(folder, "new.csv"))
    print(subprocess.check_output([sys.executable, "-c", IN_PRODUCTION], cwd=folder, text=True))
