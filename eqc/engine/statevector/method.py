"""The state-vector method, which runs any plan that is small enough."""

from eqc.engine.memory import AMPLITUDE_BYTES, MAX_WIRES
from eqc.engine.method import Cost, Workload
from eqc.engine.plan.stages import Plan, Results
from eqc.ir.program import Circuit, Program
from eqc.samples.encode import Batch


class StateVectorMethod:
    def structure(self, program: Program, circuit: Circuit, batch: Batch) -> Batch:
        return {}

    def cost(self, workload: Workload, plan: Plan | None) -> Cost:
        obstacle = f"the engine stops at {MAX_WIRES} qubits" if workload.qubits > MAX_WIRES else ""
        return Cost(1 << workload.qubits, 2 * AMPLITUDE_BYTES << workload.qubits, 0, obstacle)

    def run(self, workload: Workload, plan: Plan) -> Results:
        raise NotImplementedError
