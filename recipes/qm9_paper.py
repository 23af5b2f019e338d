"""The experiments of Ryu et al., "Quantum Graph Neural Network Models for Materials Search", as specs.

The paper's figures are test errors on its own random split: MSE in 1e-4 Ha², RMSE and MAE in 1e-2 Ha.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Experiment:
    spec: str
    settings: dict[str, int | str] = field(default_factory=dict)
    paper: tuple[float, ...] = ()
    """MSE, RMSE and MAE, as far as the paper gives them."""


def _gnn(gcn_layers: int, aggregation: int, *paper: float) -> Experiment:
    return Experiment("qm9_gnn", {"gcn_layers": gcn_layers, "aggregation": aggregation}, paper)


_MASTER = (4.0372, 2.0093, 1.5106)
_PROTOCOL = {"train.epochs": 150, "train.schedule": "constant"}

EXPERIMENTS = {
    "best": Experiment("qm9_best"),
    "master": Experiment("qm9_master", {}, _MASTER),
    "best_unentangled": Experiment("qm9_best", {"entangle": 0}),
    "best_classical": Experiment("qm9_best_classical"),
    "baseline": Experiment("qm9_edu", {}, (5.8806, 2.4250, 1.8793)),
    "element": Experiment("qm9_encodings", {"encoding": 1}, (6.3394, 2.5178, 1.9975)),
    "bonding": Experiment("qm9_encodings", {"encoding": 3}, (7.1288, 2.6700, 2.0811)),
    "ones": Experiment("qm9_encodings", {"encoding": 0}, (6.4058,)),
    "one_layer": Experiment("qm9_edu", {"depth": 1}, (7.3759, 2.7159, 2.1400)),
    "two_layers": Experiment("qm9_edu", {"depth": 2}, (6.5147, 2.5524, 2.0174)),
    "global": Experiment("qm9_circuits", {"global_readout": 1}, (6.4033, 2.5305, 1.9307)),
    "simple": Experiment("qm9_circuits", {"simple": 1}, (9.8162, 3.1331, 2.5045)),
    "reupload": Experiment("qm9_circuits", {"reupload": 1}, (5.9863, 2.4467, 1.9379)),
    "master_150": Experiment("qm9_master", _PROTOCOL, _MASTER),
    "master_own_readout": Experiment("qm9_master", _PROTOCOL | {"own_readout": 1}, _MASTER),
    "network_hydrogens": Experiment("qm9_angles", {"encoding": 2}, (5.3127, 2.3049, 1.7846)),
    "network_bonding": Experiment("qm9_angles", {"encoding": 3}, (5.4597, 2.3366, 1.8097)),
    "ggg_sum": _gnn(0, 0, 6.0449, 2.4586, 1.9597),
    "ggg_mean": _gnn(0, 1, 5.1052, 2.2595, 1.7742),
    "ggg_max": _gnn(0, 2, 5.2289, 2.2867, 1.8053),
    "ggc_sum": _gnn(1, 0, 6.6965, 2.5878, 2.0311),
    "ggc_mean": _gnn(1, 1, 6.0202, 2.4536, 1.9460),
    "ggc_max": _gnn(1, 2, 7.4732, 2.7337, 2.1468),
    "gcc_sum": _gnn(2, 0, 8.1737, 2.8590, 2.2079),
    "gcc_mean": _gnn(2, 1, 9.0177, 3.0029, 2.4088),
    "gcc_max": _gnn(2, 2, 6.3081, 2.5116, 2.0143),
}

_STACKS = {"ggg": "GGNN-GGNN-GGNN", "ggc": "GGNN-GGNN-GCN", "gcc": "GGNN-GCN-GCN"}

CLASSICAL = "Table 9: classical networks"

# Each table's title, and its experiments with their labels.
TABLES = {
    "Beyond the paper": {
        "best": "qm9_best",
        "best_unentangled": "No two-qubit gates",
        "best_classical": "Classical, equal size",
    },
    "Table 3: fixed encodings": {
        "element": "Element",
        "baseline": "Element, hydrogens",
        "bonding": "Element, aromaticity, hybridisation",
        "ones": "Every atom ∣1⟩ (section 5.3)",
    },
    "Table 4: layers": {"one_layer": "1 layer", "two_layers": "2 layers", "baseline": "3 layers"},
    "Table 5: readout": {"baseline": "Local", "global": "Global"},
    "Table 6: EDU": {"baseline": "Default", "simple": "Simple"},
    "Table 7: modifications": {
        "baseline": "Baseline",
        "master_150": "Master node",
        "master_own_readout": "Master node, own readout weight",
        "master": "Master node, 300 epochs (qm9_master)",
        "reupload": "Re-uploading",
    },
    "Table 8: angle networks": {
        "baseline": "Hydrogens, fixed",
        "network_hydrogens": "Hydrogens, network",
        "bonding": "Aromaticity and hybridisation, fixed",
        "network_bonding": "Aromaticity and hybridisation, network",
    },
    CLASSICAL: {
        f"{stack}_{aggregation}": f"{layers}, {aggregation}"
        for stack, layers in _STACKS.items()
        for aggregation in ("sum", "mean", "max")
    },
}

# Table 10: each model's label, and the paper's MAE on molecules with and without aromatic rings.
BY_AROMATICITY = {
    "master": ("Master node, 300 epochs", (1.9277, 1.4128)),
    "baseline": ("Baseline", (2.2509, 1.7921)),
    "network_hydrogens": ("Angle network", (1.9323, 1.7499)),
    "ggg_mean": ("GGNN-GGNN-GGNN, mean", (1.9820, 1.7254)),
    "best": ("qm9_best", ()),
}
