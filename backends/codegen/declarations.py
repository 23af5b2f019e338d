"""The model part of an emitted module: the spec's declarations, blocks, circuit and outputs."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

from eqc.backends.codegen.scope import PrintScope, python
from eqc.backends.codegen.sets import shape, spelt_out, written
from eqc.backends.codegen.statements import StatementPrinter, with_defines
from eqc.backends.codegen.syntax import Lines, dict_lines, dict_of, function, indented, quoted, tuple_of
from eqc.ir import expressions as ex
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.program import Graph, Input, Param
from eqc.ir.uses import with_named_uses
from eqc.portable.scaling import SCALED_OUTPUTS


def model_part(scope: PrintScope, block_name: Callable[[str, int], str]) -> list[Lines]:
    """The top-level definitions, in the order they are read."""
    program, blocks = scope.program, StatementPrinter(block_name)
    inputs = [scope.namer(name, "function") for name in program.inputs]
    arguments = ", ".join(["params", *inputs, *(scope.namer(name, "function") for name in program.registers)])

    def defined(header: str, body: Callable[[PrintScope], Lines]) -> Lines:
        own = replace(scope, used={})
        return function(header, with_defines(body(own), own))

    gates = defined(f"gates(qc, {arguments})", lambda own: blocks.body(program.main.statements, own))
    return [
        _constants(scope),
        defined("declared_inputs()", _inputs),
        defined(f"registers({', '.join(inputs)})", _registers),
        defined("init_params(seed=0)", lambda own: _initial_weights(replace(own, traced=False))),
        *(lines for _, lines in blocks.functions.values()),
        gates,
        function(f"outputs(final, {arguments})", _derived(scope) + _outputs(scope)),
    ]


def _constants(scope: PrintScope) -> Lines:
    program = scope.program
    lines = [f"{scope.namer(name, 'module')} = {value!r}" for name, value in program.constants.items()]
    done: set[str] = set()

    def define(name: str) -> None:
        if name not in done and program.sets[name].size is not None:
            done.add(name)
            own = replace(scope, used={})
            text = spelt_out(program.sets[name], own)
            for needed in [needed for needed, role in own.used.items() if role == "set"]:
                define(needed)
            lines.append(f"{scope.namer(name, 'module')} = {text}")

    for name in program.sets:
        define(name)
    shapes = {name: shape(param.dims, scope) for name, param in program.params.items()}
    weights = dict_lines("WEIGHTS = ", shapes)
    return [*lines, "", *weights] if lines else weights


def _inputs(scope: PrintScope) -> Lines:
    return dict_lines(
        "return ", {name: _input_type(given, scope) for name, given in scope.program.inputs.items()}
    )


def _input_type(given: Input | Graph, scope: PrintScope) -> str:
    if isinstance(given, Graph):
        nodes, edges = (
            dict_of({feature.name: _input_type(feature, scope) for feature in features})
            for features in (given.nodes, given.edges)
        )
        return f"NodeLinkGraph(nodes={nodes}, edges={edges}{', directed=True' if given.directed else ''})"
    own = [ex.axis_of(size) for size in given.shape[len(given.dims) :]]
    arguments = [shape([*given.dims, *own], scope)] if given.shape else []
    if given.values:
        return f"OneOf({', '.join([written(given.values, scope), *arguments])})"
    bounds = zip(("low", "high"), given.bounds, strict=True)
    arguments += [f"{name}={bound!r}" for name, bound in bounds if abs(bound) != inf]
    flags = {
        "positive": given.positive,
        "symmetric": given.symmetric,
        "amplitudes": given.quantity == "amplitude",
    }
    arguments += [f"{name}=True" for name, is_set in flags.items() if is_set]
    return f"{'QuantumState' if given.register else 'Reals'}({', '.join(arguments)})"


def _registers(scope: PrintScope) -> Lines:
    shapes = {name: shape(register.dims, scope) for name, register in scope.program.registers.items()}
    return dict_lines("return ", shapes)


def _initial_weights(scope: PrintScope) -> Lines:
    params = scope.program.params
    draws = any(param.distribution != "constant" for param in params.values())
    table = dict_lines("return ", {name: _initial_value(param, scope) for name, param in params.items()})
    return ["rng = np.random.default_rng(seed)", *table] if draws else table


def _initial_value(param: Param, scope: PrintScope) -> str:
    def spread(argument: ex.Expr) -> str:
        if not scope.free_variables(argument):
            return python(argument, scope)
        return python(ex.Table(param.binders, argument, type=ex.Type("real", param.dims)), scope)

    arguments, size = [spread(argument) for argument in param.arguments], f"WEIGHTS[{quoted(param.name)}]"
    if param.distribution == "constant":
        return f"np.full{tuple_of([size, *arguments, 'float'])}"
    return f"rng.{param.distribution}{tuple_of([*arguments, size])}"


def _outputs(scope: PrintScope) -> Lines:
    own = replace(scope, used={})
    values = {name: python(output.value, own) for name, output in scope.program.outputs.items()}
    return with_defines(dict_lines("return ", values), own)


def _derived(scope: PrintScope) -> Lines:
    """A branch for the outputs that use others, which reads those from among the weights."""
    named = with_named_uses(scope.program)
    if not named.outputs:
        return []
    body = _outputs(replace(scope, program=named, dependencies=DependencyAnalysis(named.defines)))
    comment = "# After target scaling, these are computed again from the other outputs in the data's units."
    return [f"if {quoted(SCALED_OUTPUTS)} in params:", *indented([comment, *body])]
