"""Random statements, branches and loops. Every loop ends, and no parallel loop has a race."""

from contextlib import contextmanager
from dataclasses import dataclass, replace

from .addresses import Array, Index, Place, Scope, Variable
from .expressions import REDUCTIONS, Expressions, is_float

MAX_DEPTH = 3
MAX_WORK = 300  # runs of one statement
RING = 5  # a carried index goes round this many words
PARALLEL_KINDS = ("addi", "addi", "muli", "andi", "ori")


@dataclass(frozen=True)
class Range:
    lowers: list[Index]
    uppers: list[Index]
    step: int


@dataclass(frozen=True)
class Carried:
    """A value that a loop hands on. With a `reduction` op the rest of the body does not see it."""

    value: str
    type: str
    reduction: str | None


def listed(items):
    return ", ".join(items)


class Statements(Expressions):
    def __init__(self, random, features):
        super().__init__(random, features)
        self.budget = random.choice((2, 3, 4, 6))  # loops and branches left to write
        self.scale = 4 if "large" in features else 1  # of the work and the arrays
        self.callees, self.outputs, self.in_callee = [], [], False

    @contextmanager
    def inside(self, scope=None):
        outer, self.scope = self.scope, scope or self.scope.inner()
        yield
        self.scope = outer

    def element(self):
        return self.pick(*self.arrays).element

    def block(self, *, may_be_empty=False):
        """Statements before and after any inner loops or branches."""
        if self.chance(0.8 if self.scope.depth else 0.1, "indirect"):
            self.indirect()
        deeper = (1, 1, 0.5, 0) if self.features & {"dense", "independent"} else (1, 0.75, 0.35, 0.1)
        nested = self.budget > 0 and self.chance(deeper[self.scope.depth])
        if not nested:
            count = self.pick(0, 0, 1) if may_be_empty else self.pick(1, 1, 1, 2, 2, 3)
            for _ in range(count + self.chance(0.6, "crowded")):
                self.statement()
            return
        for _ in range(1 if "independent" in self.features else self.pick(1, 1, 1, 2)):
            if self.chance(0.5, "imperfect"):
                self.statement()
            self.structure()
        if self.chance(0.4, "imperfect"):
            self.statement()

    def statement(self):
        if self.budget > 0 and self.chance(0.3, "branches"):
            self.branch()
        elif self.chance(0.4, "hazardous"):
            self.guarded()
        elif self.scope.depth and not self.scope.own and self.chance(0.8, "tables"):
            self.tabulate()
        elif self.chance(0.15):
            self.scope.values.append((self.value(type := self.element()), type))
        else:
            self.assign()

    def assign(self, value=None, type=None):
        place = self.own_place() if self.scope.own else self.place()
        element = place.array.element
        if value:
            value = self.cast(value, type, element)
        elif self.chance(0.55):
            value = self.updated(self.load(place), element)
        else:
            value = self.value(element)
        self.store(value, place)

    def tabulate(self):
        """A cell from its neighbours, as in dynamic programming; at times in both arms of a branch."""
        array, names = self.arrays[0], list(self.scope.variables)[-len(self.arrays[0].shape) :]
        corner = [self.natural(Index(((name, 1),))) for name in (names * 3)[: len(array.shape)]]

        def cell(steps):
            return Place(array, tuple(index + step for index, step in zip(corner, steps, strict=True)))

        def fill():
            value = self.value(array.element, 1)
            for _ in range(self.pick(1, 2, 3)):
                neighbour = self.load(cell([self.pick(0, 1, 1) for _ in corner]))
                value = self.binary(self.mixer(array.element), value, neighbour, array.element)
            self.store(value, cell([1] * len(corner)))
            return []

        self.choose([], fill, self.pick(fill, fill, None)) if self.chance(0.3) else fill()

    def guarded(self):
        """A division, or an index, that would be a fault anywhere but under its test."""
        word, divides = self.value("i8", 0), self.chance(0.3)
        if divides:
            word = self.binary("andi", word, self.constant(3, "i8"), "i8")
        test = f"{'ne' if divides else 'ult'}, {word}, {self.constant(0 if divides else 4, 'i8')}"
        self.lines.append(f"scf.if {self.emit(f'arith.cmpi {test} : i8')} {{")
        with self.inside():
            if divides:
                self.assign(self.binary(self.pick("divui", "remsi"), self.value("i8", 0), word, "i8"), "i8")
            else:
                self.scope.variables[self.emit(f"arith.index_cast {word} : i8 to index")] = Variable(0, 3)
                self.assign()
        self.lines.append("}")

    def structure(self):
        apart = (0.9, 0.2, 0, 0)[self.scope.depth]
        if self.scope.depth >= MAX_DEPTH or self.chance(0.2, "branches"):
            self.branch()
        elif not self.scope.own and not self.in_callee and self.chance(0.25, "calls"):
            self.call()
        elif not self.in_callee and (self.chance(0.4, "parallel") or self.chance(apart, "independent")):
            self.parallel()
        else:
            count = self.pick(0, 1, 1, 2) if "carried" in self.features else 0
            self.keep(self.loop([self.carried() for _ in range(count)]))

    def keep(self, results):
        """Makes sure that each of them matters."""
        for value, type in results:
            self.scope.values.append((value, type))
            if self.scope.depth or self.chance(0.3):
                self.assign(value, type)

    def results(self, types):
        """The start of a line that defines values of `types`, and those values."""
        names = [self.name("r") for _ in types]
        return f"{listed(names)} = " * bool(types), list(zip(names, types, strict=True))

    def finish(self, dialect, values, types):
        self.lines.append(
            f"{dialect}.yield {listed(values)} : {listed(types)}" if types else f"{dialect}.yield"
        )

    def factor(self):
        asks = self.chance(0.4, "factors")
        return f" {{unparallelize.factor = {self.pick(2, 2, 3, 4, 5)}}}" if asks else ""

    def branch(self):
        types = [self.element() for _ in range(self.pick(0, 0, 1, 2))]

        def arm():
            self.block(may_be_empty=bool(types))
            return [self.value(type, 1) for type in types]

        self.keep(self.choose(types, arm, arm if types or self.chance(0.4) else None))

    def choose(self, types, then, otherwise):
        """Some kind of branch. Each of the two writes an arm, and gives what it yields."""
        self.budget -= 1
        start, results = self.results(types)
        arrow, narrowed = f" -> ({listed(types)})" * bool(types), self.scope.inner()
        names = [name for name, variable in self.scope.variables.items() if variable.role]
        dialect = "scf"
        if names and self.chance(0.5):
            dialect, head = "affine", f"affine.if {self._constraints(names, narrowed)}{arrow} {{"
        elif otherwise and self.scope.variables and self.chance(0.25):
            selector = self.computed(self.index(list(self.scope.variables)))
            bare = f" -> {listed(types)}" * bool(types)
            head = f"scf.index_switch {selector}{bare} case {self.pick(0, 1, 2)} {{"
        else:
            head = f"scf.if {self.condition()}{arrow} {{"
        self.lines.append(start + head)
        with self.inside(narrowed):
            self.finish(dialect, then(), types)
        if otherwise:
            self.lines.append("} default {" if "index_switch" in head else "} else {")
            with self.inside():
                self.finish(dialect, otherwise(), types)
        self.lines.append("}")
        return results

    def _constraints(self, names, narrowed):
        """Where one bounds a variable, `narrowed` learns that: its accesses may be in bounds only there."""
        rows, endings = [], []
        for _ in range(self.pick(1, 1, 2)):
            name = self.recent(names)
            variable = narrowed.variables[name]
            cut = self.random.randint(variable.low, variable.high)
            form = self.pick("from", "below", "at", "any", "any")
            if form == "any":
                index = Index(((name, 1), (self.pick(*names), self.pick(-1, -1, 1))), self.pick(-2, -1, 0, 1))
                rows.append(replace(index, division=("mod", self.pick(2, 3))) if self.chance(0.3) else index)
            else:
                rows.append(Index(((name, -1),), cut) if form == "below" else Index(((name, 1),), -cut))
                ends = {"from": {"low": cut}, "below": {"high": cut}, "at": {"low": cut, "high": cut}}
                narrowed.variables[name] = replace(variable, **ends[form])
            endings.append(" == 0" if form == "at" or rows[-1].division else " >= 0")
        return self.mapped("set", rows, endings)

    def range(self, *, affine):
        usual = (16, 9, 7)[min(self.scope.depth, 2)] * (1 + self.scale // 2)
        longest = max(min(MAX_WORK * self.scale // self.scope.work, usual), 2)
        trips = self.pick(0, 1, 1, 2) if self.chance(0.08) else self.random.randint(2, longest)
        step = self.pick(2, 2, 3, 4) if self.chance(0.4, "steps") else 1
        first = self.pick(1, 1, 2, 3, -2) if self.chance(0.35) else 0
        lowers, uppers = [Index((), first)], [Index((), first + trips + (step - 1) * min(trips, 3))]
        for side, offsets in ((lowers, (0, 0, 0, 1, 1, -1, -3)), (uppers, (0, 1, 1, 2, 3, -1))):
            names = [name for name, variable in self.scope.variables.items() if variable.role or not affine]
            if names and self.chance(0.35, "moving bounds"):
                by = self.pick(2, -1) if self.chance(0.15) else 1
                moving = self.natural(Index(((self.recent(names), by),))) + self.pick(*offsets)
                side[:] = [moving, *side[: self.chance(0.3)]]
        return Range(lowers, uppers, step)

    def _within(self, counters, ranges, role):
        scope = self.scope.inner(depth=min(self.scope.depth + len(counters), MAX_DEPTH))
        for counter, each in zip(counters, ranges, strict=True):
            low = max(self.extent(index)[0] for index in each.lowers)
            high = max(min(self.extent(index)[1] for index in each.uppers) - 1, low)
            scope.variables[counter] = Variable(low, high, role)
            for upper in each.uppers:  # The body only runs if each is above `low`.
                if [by for _, by in upper.terms] == [1]:
                    old = scope.variables[name := upper.terms[0][0]]
                    least = min(max(old.low, low + 1 - upper.offset), old.high)
                    scope.variables[name] = replace(old, low=least)
            scope.work *= (high - low) // each.step + 1
        return scope

    def _extreme_of(self, op, indices):
        values = list(map(self.computed, indices))
        return self.binary(op, *values, "index") if len(values) > 1 else values[0]

    def carried(self):
        type = self.element()
        if self.chance(0.3, "indirect"):
            return Carried(self.constant(self.pick(0, 1)), "index", None)
        if self.chance(0.4) or self.chance(0.7, "independent"):
            return Carried(self.value(type, 0), type, None)
        if self.chance(0.3, "floats"):
            return Carried(self.constant(1.0, "f32"), "f32", "addf")
        return Carried(self.value(type, 0), type, "maximumf" if is_float(type) else self.pick(*REDUCTIONS))

    def term(self, type, reduction):
        """Floats that may be added in any order are small whole numbers, so that all orders agree."""
        if reduction == "addf":
            return self.choice(self.condition(), self.constant(2.0, type), self.constant(-7.0, type), type)
        return self.value(type, 1)

    def advanced(self, carried):
        """The value for the next iteration."""
        value, type, reduction = carried.value, carried.type, carried.reduction
        if self.budget > 0 and self.scope.depth < MAX_DEPTH and self.chance(0.4):
            return self.loop([carried])[0][0]
        if self.budget > 0 and self.chance(0.3, "branches"):
            return self.choose([type], lambda: [self.advanced(carried)], lambda: [value])[0][0]
        if type == "index":
            moved = self.binary("addi", value, self.constant(self.pick(1, 1, 2)), type)
            return self.binary("remui", moved, self.constant(RING), type)
        if not reduction:
            return self.value(type, 1) if self.chance(0.3) else self.updated(value, type)
        flags = " fastmath<reassoc>" * (reduction == "addf")
        new = self.binary(reduction, value, self.term(type, reduction) + flags, type)
        return self.choice(self.condition(), new, value, type) if self.chance(0.15, "branches") else new

    def _body(self, carried):
        self.scope.values += [(each.value, each.type) for each in carried if not each.reduction]
        self.scope.variables |= {
            each.value: Variable(0, RING - 1) for each in carried if each.type == "index"
        }
        if not carried or self.chance(0.6):
            self.block(may_be_empty=bool(carried))
        return [self.advanced(each) for each in carried]

    def loop(self, inits):
        self.budget -= 1
        if self.chance(0.35, "while"):
            return self._while(inits)
        affine = not self.chance(0.6, "scf")
        bounds, counter, types = self.range(affine=affine), self.name("i"), [each.type for each in inits]
        carried = [replace(each, value=self.name("c")) for each in inits]
        pairs = listed(f"{new.value} = {old.value}" for new, old in zip(carried, inits, strict=True))
        arguments = f" iter_args({pairs}) -> ({listed(types)})" * bool(inits)
        start, results = self.results(types)
        if affine:
            ends = f"max {self.mapped('map', bounds.lowers)} to min {self.mapped('map', bounds.uppers)}"
            self.lines.append(f"{start}affine.for {counter} = {ends} step {bounds.step}{arguments} {{")
        else:
            self._scf_for(start, counter, bounds, arguments)
        with self.inside(self._within([counter], [bounds], "dimension" * affine)):
            self.finish("affine" if affine else "scf", self._body(carried), types)
        self.lines.append("}" + self.factor())
        return results

    def _scf_for(self, start, counter, bounds, arguments):
        ends = [self._extreme_of("maxsi", bounds.lowers), self._extreme_of("minsi", bounds.uppers)]
        step = Index((), bounds.step)
        if self.scope.variables and self.chance(0.15, "moving bounds"):
            step = self.natural(Index(((self.recent(list(self.scope.variables)), 1),))) + bounds.step
        ends.append(self.computed(step))
        if not self.chance(0.3, "widths"):
            self.lines.append(
                f"{start}scf.for {counter} = {ends[0]} to {ends[1]} step {ends[2]}{arguments} {{"
            )
            return
        type, narrow = self.pick("i16", "i32"), self.name("n")
        lower, upper, by = (self.emit(f"arith.index_cast {end} : index to {type}") for end in ends)
        self.lines.append(f"{start}scf.for {narrow} = {lower} to {upper} step {by}{arguments} : {type} {{")
        self.lines.append(f"{counter} = arith.index_cast {narrow} : {type} to index")

    def _while(self, inits):
        """It counts, and may leave early."""
        bounds, types = self.range(affine=False), ["index", *(each.type for each in inits)]
        firsts = [self._extreme_of("maxsi", bounds.lowers), *(each.value for each in inits)]
        upper, (start, results) = self._extreme_of("minsi", bounds.uppers), self.results(types)
        before, after = ([self.name("w") for _ in types] for _ in range(2))
        pairs = listed(f"{name} = {first}" for name, first in zip(before, firsts, strict=True))
        self.lines.append(f"{start}scf.while ({pairs}) : ({listed(types)}) -> ({listed(types)}) {{")
        with self.inside(self.scope.inner(depth=self.scope.depth + 1)):
            if self.chance(0.2):
                self.block()
            going = self.emit(f"arith.cmpi slt, {before[0]}, {upper} : index")
            if self.chance(0.6):
                going = self.binary(
                    "andi", going, self.binary("ori", self.condition(), self.condition(), "i1"), "i1"
                )
        self.lines.append(f"scf.condition({going}) {listed(before)} : {listed(types)}")
        self.lines.append(f"}} do {{ ^body({listed(map(': '.join, zip(after, types, strict=True)))}):")
        with self.inside(self._within(after[:1], [bounds], "")):
            values = self._body(
                [replace(each, value=name) for each, name in zip(inits, after[1:], strict=True)]
            )
            self.finish("scf", [self.computed(Index(((after[0], 1),), bounds.step)), *values], types)
        self.lines.append("}")
        return results[1:]

    def parallel(self):
        """Each iteration writes its own word or row, of an array that nothing else in the loop touches."""
        self.budget -= 1
        ranges = [self.range(affine=True) for _ in range(1 + (self.scope.depth < 2 and self.chance(0.3)))]
        counters, affine = [self.name("p") for _ in ranges], not self.chance(0.4, "scf")
        type = self.element()
        kinds = ["addf" if is_float(type) else self.pick(*PARALLEL_KINDS)] * (
            affine and self.chance(0.5) and not self.chance(0.8, "independent")
        )
        types = ["f32" if kind == "addf" else type for kind in kinds]
        start, results = self.results(types)

        def side(op, indices):
            if not affine:
                return self._extreme_of(f"{op}si", indices)
            return f"{op}({listed(map(self.inline, indices))})" if indices[1:] else self.inline(indices[0])

        lowers, uppers = (
            listed([side("max", r.lowers) for r in ranges]),
            listed([side("min", r.uppers) for r in ranges]),
        )
        steps = listed([str(r.step) if affine else self.constant(r.step) for r in ranges])
        head = f"parallel ({listed(counters)}) = ({lowers}) to ({uppers}) step ({steps})"
        head += f' reduce ("{kinds[0]}") -> ({types[0]})' if kinds else ""
        self.lines.append(f"{start}{'affine' if affine else 'scf'}.{head} {{")
        outer = self.scope.own
        with self.inside(self._within(counters, ranges, "dimension" * affine)):
            indices = (*(outer.indices if outer else ()), *(self.natural(Index(((c, 1),))) for c in counters))
            self.outputs.append(
                Array(self.name("out"), type, [1] * (len(indices) + self.chance(0.5, "independent")))
            )
            self.scope.own = Place(self.outputs[-1], indices)
            self.block(may_be_empty=bool(kinds))
            if affine:
                self.finish("affine", list(map(self.term, types, kinds)), types)
        self.lines.append("}" + self.factor())
        self.keep(results)

    def call(self):
        """The callee gets the arrays and variables under the caller's names."""
        callee, type = self.name("callee").replace("%", "@"), self.element()
        parameters = {array.name: array.type for array in (*self.arrays, self.picks)}
        parameters |= dict.fromkeys(self.scope.variables, "index")
        symbols = {name: replace(variable, role="symbol") for name, variable in self.scope.variables.items()}
        outer, self.lines, self.in_callee = self.lines, [], True
        with self.inside(Scope(symbols, depth=self.scope.depth, work=self.scope.work)):
            self.block()
            self.lines.append(f"return {self.value(type)} : {type}")
        head = f"func.func private {callee}({listed(map(': '.join, parameters.items()))}) -> {type} {{"
        self.callees += [head, *self.lines, "}"]
        self.lines, self.in_callee = outer, False
        signature = f"({listed(parameters.values())}) -> {type}"
        self.keep([(self.emit(f"func.call {callee}({listed(parameters)}) : {signature}"), type)])
