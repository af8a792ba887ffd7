"""Tell three diets apart from gene expression and lipids, and find what carries the difference.

The data is simulated: diet moves 10 of 500 genes and 4 of 20 lipids.
"""

import numpy as np
import pandas as pd

import jaxpls
from jaxpls import steps

rng = np.random.default_rng(0)
diet = np.repeat(["control", "fish", "sunflower"], 20)
log_genes, log_lipids = rng.normal(size=(60, 500)), rng.normal(size=(60, 20))
log_genes[diet == "fish", :10] += 3
log_lipids[diet == "sunflower", :4] += 3
dilution = rng.uniform(0.3, 3, (60, 1))
X = {
    "genes": pd.DataFrame(np.exp(log_genes)).add_prefix("gene_"),
    "lipids": pd.DataFrame(np.exp(log_lipids / 3) * dilution).add_prefix("lipid_"),
}

choice = jaxpls.select_classifier(
    X,
    diet,
    4,
    steps={"genes": [steps.Log()], "lipids": [steps.PQN(), steps.Log()]},
    method=jaxpls.Sparse({"genes": 10, "lipids": 4}),
    # The counts already keep the larger block from taking over.
    block_weight={"genes": 1, "lipids": 1},
)
print(choice)

model = choice.model.model
print(model.to_frame("block_importance").round(2))
important = model.to_frame("vip")["vip"].nlargest(10)
print(important.round(1))
