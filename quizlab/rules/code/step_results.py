"""The check of what a step function returns after it has updated its parameter argument in place."""

from quizlab.expression.tree import Node
from quizlab.messages import Message
from quizlab.notation.errors import ReadError
from quizlab.python.values import list_tensors
from quizlab.rules.code import names
from quizlab.rules.code.tracing import StepTracer


def check_step_result(tracer: StepTracer) -> None:
    """Raise `ReadError` if the step returns no new parameters, but the gradient, the old parameters or state that no
    argument receives. A caller that assigns that result to the parameters loses them.
    """
    interpreter, parameter = tracer.interpreter, tracer.roles.parameters[0]
    is_argument = any(path[0] == "@caller" and names.is_parameter_name(path[1]) for path in parameter.paths)
    returned_nodes = {tensor.node for tensor in list_tensors(interpreter.result)}
    if not is_argument or not interpreter.last_return or returned_nodes & set(tracer.list_parameter_values()):
        return
    state_nodes = (item.updated for item in tracer.variables.values() if item.symbol not in tracer.thetas)
    excluded_nodes = {*tracer.thetas, *tracer.gradients, *interpreter.gradient_calls}
    excluded_nodes.update(node for node in state_nodes if _is_update_operand(tracer, node))
    for item in interpreter.unrouted_results:
        nodes = {tensor.node for tensor in list_tensors(item) if not tensor.entries}
        if nodes and nodes <= excluded_nodes:
            span = interpreter.source.get_span(interpreter.last_return)
            raise ReadError(Message("python.other_result", name=parameter.name), span)


def _is_update_operand(tracer: StepTracer, node: Node) -> bool:
    return node in tracer.graph.list_operations(tracer.list_parameter_values())
