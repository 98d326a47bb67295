"""Random arithmetic whose result MLIR defines: no division by zero, wide shift or float out of range."""

from .addresses import Addresses, Variable

INTEGERS = ("i8", "i16", "i32", "i64")
COMMON = ("addi", "addi", "addi", "subi", "xori")
REDUCTIONS = (*COMMON, "muli", "andi", "ori", "maxsi", "minsi", "maxui", "minui")
DIVISIONS = ("divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi")
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


def is_float(type):
    return type.startswith("f")


class Expressions(Addresses):
    def value(self, type, depth=2):
        if depth and self.chance(0.6):
            value = self._operation(type, depth - 1)
            if self.chance(0.4):
                self.scope.values.append((value, type))
            return value
        if self.scope.values and self.chance(0.35):
            return self.cast(*self.recent(self.scope.values), type)
        if self.scope.variables and self.chance(0.12) and not is_float(type):
            return self.emit(f"arith.index_cast {self.recent(list(self.scope.variables))} : index to {type}")
        if self.chance(0.08):
            return self.number(type)
        place = self.own_place() if self.scope.own and self.chance(0.2) else self.place()
        value = self.load(place)
        if self.chance(0.3):
            self.scope.values.append((value, place.array.element))
        return self.cast(value, place.array.element, type)

    def number(self, type):
        return self.constant(
            self.pick(0.5, -1.25, 3.0, 0.0) if is_float(type) else self.pick(0, 1, -1, 3, 4, 11), type
        )

    def cast(self, value, old, new):
        if old == new:
            return value
        if is_float(old):  # by a comparison, since the bits of a NaN are open
            positive = self.emit(f"arith.cmpf ogt, {value}, {self.constant(0.0, old)} : {old}")
            return self.choice(positive, self.number(new), self.number(new), new)
        if is_float(new):
            return self.emit(f"arith.sitofp {self.cast(value, old, 'i8')} : i8 to {new}")
        if old == "index":
            return self.emit(f"arith.index_cast {value} : index to {new}")
        op = "trunci" if int(new[1:]) < int(old[1:]) else self.pick("extsi", "extui")
        return self.emit(f"arith.{op} {value} : {old} to {new}")

    def binary(self, op, left, right, type):
        return self.emit(f"arith.{op} {left}, {right} : {type}")

    def choice(self, condition, then, otherwise, type):
        return self.emit(f"arith.select {condition}, {then}, {otherwise} : {type}")

    def mixer(self, type):
        """An op that loses little of either operand, so that a wrong one shows."""
        if is_float(type):
            return self.pick("addf", "addf", "subf", "mulf")
        return "muli" if self.chance(0.4, "products") else self.pick(*COMMON)

    def updated(self, old, type):
        """A step of a recurrence, at times a slow one."""
        for _ in range(self.pick(1, 1, 1, 2, 3)):
            pair = [old, self.value(type, 1)]
            old = self.binary(self.mixer(type), *pair[:: self.pick(1, 1, -1)], type)
        return old

    def condition(self):
        if self.scope.variables and self.chance(0.35):
            names = list(self.scope.variables)
            sides = [self.computed(self.index(names)), self.computed(self.index(names) + self.pick(0, 1, 2))]
            return self.emit(f"arith.cmpi {self.pick(*PREDICATES)}, {sides[0]}, {sides[1]} : index")
        if self.chance(0.15):
            return self.binary(self.pick("andi", "ori", "xori"), self.condition(), self.condition(), "i1")
        type = self.pick(*self.arrays).element
        op = (
            f"cmpf {self.pick('olt', 'oge', 'ugt')}"
            if is_float(type)
            else f"cmpi {self.pick(*PREDICATES[2:])}"
        )
        return self.emit(f"arith.{op}, {self.value(type, 0)}, {self.value(type, 0)} : {type}")

    def indirect(self):
        """A new variable that depends on the data."""
        if self.chance(0.4):
            self.picked()
            return
        word = self.value("i8", 1)
        op, operand, high = self.pick(("andi", 1, 1), ("andi", 3, 3), ("andi", 7, 7), ("remui", 3, 2))
        small = self.binary(op, word, self.constant(operand, "i8"), "i8")
        name = self.emit(f"arith.{self.pick('index_cast', 'index_castui')} {small} : i8 to index")
        self.scope.variables[name] = Variable(0, high)

    def _operation(self, type, depth):
        if self.chance(0.15, "branches"):
            return self.choice(self.condition(), self.value(type, depth), self.value(type, depth), type)
        if self.chance(0.2, "widths") and not is_float(type):
            other = self.pick(*INTEGERS, "i5", "i19")
            return self.cast(self._operation(other, depth), other, type)
        left = self.value(type, depth)
        if not self.chance(0.4, "operators"):
            return self.binary(self.mixer(type), left, self.value(type, depth), type)
        if is_float(type):
            return self.binary(self.pick("maximumf", "minimumf"), left, self.value(type, depth), type)
        return self.pick(self._extreme, self._extreme, self._shift, self._division)(left, type)

    def _extreme(self, left, type):
        right = self.value(type, 0)
        if self.chance(0.6):
            return self.binary(self.pick(*REDUCTIONS[-6:]), left, right, type)
        test = self.emit(f"arith.cmpi {self.pick(*PREDICATES)}, {left}, {right} : {type}")
        return self.choice(test, *[left, right][:: self.pick(1, -1)], type)

    def _shift(self, left, type):
        amount = self.constant(self.pick(1, 3), type)
        if self.chance(0.4):
            amount = self.binary("andi", self.value(type, 0), amount, type)
        return self.binary(self.pick("shli", "shrsi", "shrui"), left, amount, type)

    def _division(self, left, type):
        divisor = self.constant(self.pick(2, 3, 4, 7), type)
        if type in ("i5", "i8") and self.chance(0.5):
            low = self.binary("andi", self.value(type, 0), self.constant(7, type), type)
            divisor = self.binary("addi", low, divisor, type)
        return self.binary(self.pick(*DIVISIONS), left, divisor, type)
