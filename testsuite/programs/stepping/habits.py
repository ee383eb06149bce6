"""Commands that people bring from gdb and pdb."""

pi, step = 3, 100


class Counter:
    count = 0

    def bump(self):
        before = self.count  # stop: bump
        self.count = before + 1  # stop: store


def weigh(x):
    return x * pi + step  # stop: sum


def show(value):
    print("shown", value)


def main():
    show(weigh(1))  # stop: call
    counter = Counter()  # stop: made
    for _ in range(3):  # stop: loop
        counter.bump()  # stop: body
    print("count", counter.count)  # stop: last


main()
