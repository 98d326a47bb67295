"""Random indices and accesses. Arrays are sized afterwards, to hold whatever their accesses can reach."""

from dataclasses import dataclass, field, replace
from itertools import count

from .case import SMALL, SMALL_NAME


@dataclass(frozen=True)
class Variable:
    """An `index` value. Its role in `affine` ops is "dimension", "symbol", or "" if it may have none."""

    low: int
    high: int
    role: str = ""


@dataclass(frozen=True)
class Index:
    """A sum of multiples of variables and an offset, perhaps divided, as by ("mod", 3)."""

    terms: tuple[tuple[str, int], ...] = ()
    offset: int = 0
    division: tuple[str, int] | None = None

    def __add__(self, by):
        return replace(self, offset=self.offset + by)

    def text(self, name_of):
        parts = [name_of(name) + f" * {by}" * (by != 1) for name, by in self.terms]
        total = " + ".join([*parts, *[str(self.offset)] * (self.offset != 0 or not parts)])
        return f"({total}) {self.division[0]} {self.division[1]}" if self.division else total


@dataclass(eq=False)
class Array:
    name: str
    element: str
    shape: list[int]

    @property
    def type(self):
        """Stands for the memref type until the shape is known."""
        return f"<<{self.name}>>"


@dataclass(frozen=True)
class Place:
    array: Array
    indices: tuple[Index, ...]


@dataclass
class Scope:
    """What the code at one point may use."""

    variables: dict[str, Variable] = field(default_factory=dict)
    values: list[tuple[str, str]] = field(default_factory=list)  # with their types
    places: list[Place] = field(default_factory=list)  # accessed so far
    own: Place | None = None  # in a parallel loop, the word or the row that an iteration may write
    depth: int = 0  # of loops
    work: int = 1  # the most times that it runs

    def inner(self, **changes):
        lists = {"variables": dict(self.variables), "values": list(self.values), "places": list(self.places)}
        return replace(self, **lists | changes)


class Addresses:
    """Writes lines of MLIR. Each kernel has only some `features`, so that those it has meet often."""

    def __init__(self, random, features):
        self.random, self.features = random, features
        self.lines, self.arrays, self.scope = [], [], Scope()
        self.picks = Array(f"%{SMALL_NAME}_picks", "i32", [1])  # never written
        self._numbers = count()

    def chance(self, probability, feature=None):
        return (feature is None or feature in self.features) and self.random.random() < probability

    def pick(self, *options):
        return self.random.choice(options)

    def recent(self, options):
        """One of a list, most likely from near its end."""
        return options[-1 - min(int(self.random.expovariate(0.7)), len(options) - 1)]

    def name(self, stem="v"):
        return f"%{stem}{next(self._numbers)}"

    def emit(self, text):
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def constant(self, value, type="index"):
        return self.emit(f"arith.constant {value} : {type}")

    def extent(self, index):
        low = high = index.offset
        for name, by in index.terms:
            ends = by * self.scope.variables[name].low, by * self.scope.variables[name].high
            low, high = low + min(ends), high + max(ends)
        match index.division:
            case ("mod", divisor):
                return 0, divisor - 1
            case ("floordiv", divisor):
                return low // divisor, high // divisor
        return low, high

    def is_affine(self, *indices):
        return all(self.scope.variables[name].role for index in indices for name, _ in index.terms)

    def mapped(self, kind, indices, endings=None):
        """An `affine_map` or `affine_set` of `indices`, with its operands."""
        used = dict.fromkeys(name for index in indices for name, _ in index.terms)
        symbols = [name for name in used if self.scope.variables[name].role == "symbol"]
        dimensions = [name for name in used if name not in symbols]
        inner = {name: f"d{at}" for at, name in enumerate(dimensions)}
        inner |= {name: f"s{at}" for at, name in enumerate(symbols)}
        rows = [
            index.text(inner.get) + end
            for index, end in zip(indices, endings or [""] * len(indices), strict=True)
        ]
        space = f"({', '.join(map(inner.get, dimensions))})[{', '.join(map(inner.get, symbols))}]"
        body = f"{space} {'->' if kind == 'map' else ':'} ({', '.join(rows)})"
        return f"affine_{kind}<{body}>({', '.join(dimensions)})[{', '.join(symbols)}]"

    def inline(self, index):
        """As `affine.load` and `affine.parallel` write it."""
        return index.text(lambda n: f"symbol({n})" if self.scope.variables[n].role == "symbol" else n)

    def computed(self, index):
        """An `index` value."""
        if index.terms and self.is_affine(index) and self.chance(0.3):
            return self.emit(f"affine.apply {self.mapped('map', [index])}")
        total = self.constant(index.offset) if index.offset or not index.terms else None
        for name, by in index.terms:
            term = name if by == 1 else self.emit(f"arith.muli {name}, {self.constant(by)} : index")
            total = self.emit(f"arith.addi {total}, {term} : index") if total else term
        if not index.division:
            return total
        ops = ("remui", "remsi") if index.division[0] == "mod" else ("divui", "divsi", "floordivsi")
        return self.emit(f"arith.{self.pick(*ops)} {total}, {self.constant(index.division[1])} : index")

    def index(self, names):
        """In terms of `names`, of which it takes the ones that it uses."""
        terms = []
        for likelihood in (0.92, 0.25 * ("sums" in self.features)):
            if names and self.chance(likelihood):
                by = self.pick(-1, -1, 2, 2, 3) if self.chance(0.3, "strides") else 1
                terms.append((names.pop(), by))
        divides = terms and self.chance(0.25, "divisions")
        division = (self.pick("mod", "floordiv"), self.pick(2, 3, 4)) if divides else None
        return self.natural(Index(tuple(terms), self.pick(0, 0, 0, 1, 2), division))

    def natural(self, index):
        return index + max(-self.extent(replace(index, division=None))[0], 0)

    def place(self, array=None):
        """Often one that was accessed before, or its neighbour: that makes dependences at short distances."""
        earlier = [p for p in self.scope.places if array in (None, p.array) and p.array in self.arrays]
        if earlier and self.chance(0.45):
            model = self.recent(earlier)
            moved = (index + self.pick(0, 0, 0, 1, -1, -1, 2, -2) for index in model.indices)
            place = Place(model.array, tuple(map(self.natural, moved)))
        else:
            array = array or self.pick(*self.arrays)
            known = self.scope.variables.items()
            names = [name for name, variable in known if variable.role != "symbol" or self.chance(0.15)]
            names.sort(key=lambda name: self.random.random() + 0.15 * list(self.scope.variables).index(name))
            place = Place(array, tuple(reversed([self.index(names) for _ in array.shape])))
            if len(array.shape) > 1 and place.indices[-1].terms and self.chance(0.4, "divisions"):
                flat, row = Index(((place.indices[-1].terms[0][0], 1),)), self.pick(2, 2, 3)
                parts = (self.natural(replace(flat, division=(op, row))) for op in ("floordiv", "mod"))
                place = Place(array, (*place.indices[:-2], *parts))
        self.scope.places.append(place)
        return place

    def own_place(self):
        own = self.scope.own
        if len(own.indices) == len(own.array.shape):
            return own
        return Place(own.array, (*own.indices, self.index(list(self.scope.variables))))

    def picked(self):
        """A variable read from memory, whose range the compiler cannot know."""
        name = self.emit(f"arith.index_cast {self.load(self.place(self.picks))} : i32 to index")
        self.scope.variables[name] = Variable(0, SMALL)
        return name

    def load(self, place):
        return self.emit(self._access("load", place))

    def store(self, value, place):
        self.lines.append(self._access(f"store {value},", place))

    def _access(self, verb, place):
        array = place.array
        for at, index in enumerate(place.indices):
            array.shape[at] = max(array.shape[at], self.extent(index)[1] + 1)
        affine = self.is_affine(*place.indices) and not self.chance(0.5, "scf")
        subscripts = ", ".join(map(self.inline if affine else self.computed, place.indices))
        return f"{'affine' if affine else 'memref'}.{verb} {array.name}[{subscripts}] : {array.type}"
