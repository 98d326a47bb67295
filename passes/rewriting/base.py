"""The kinds of pass. One with options is a frozen dataclass, whose fields they are."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ...hardware.cost import CostModel, cost_model
from ...ir.functions import functions_in, kernel_of
from ...targets import DEFAULT, family_named
from ...targets.family import Fabric
from .tasks import task_by_task


class OpPass(ModulePass):
    """Visits each op once, in order; not the ops that it makes itself."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for each in list(op.walk()):
            self.rewrite(each)

    @abstractmethod
    def rewrite(self, op: Operation) -> None: ...


class FunctionPass(ModulePass):
    """Runs on each function that has a body; or, as if they were functions, on its tasks."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_in(op):
            task_by_task(function, self.run)

    @abstractmethod
    def run(self, function: FuncOp) -> None: ...


class KernelPass(FunctionPass):
    """Needs calls and `cf` branches gone, so that the module has one function of one block."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        task_by_task(kernel_of(op), self.run)


@dataclass(frozen=True, kw_only=True)
class CostedPass(ModulePass):
    """Makes choices that depend on what hardware costs."""

    clock: int | float = 100
    device: str = DEFAULT.name

    @property
    def fabric(self) -> Fabric:
        return Fabric(family_named(self.device), self.clock)

    @property
    def model(self) -> CostModel:
        return cost_model(self.fabric)
