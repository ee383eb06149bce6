"""Computes in Python alone, and prints how long that took. One line of its loop never runs."""

import sys
import time


def is_prime(number: int) -> bool:
    divisor = 2
    while divisor * divisor <= number:
        if number % divisor == 0:
            return False
        if divisor < 0:
            divisor = 2  # never
        divisor += 1
    return True


start = time.perf_counter()
count = sum(map(is_prime, range(2, int(sys.argv[1]))))
print("seconds", time.perf_counter() - start)
