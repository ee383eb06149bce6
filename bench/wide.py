"""N threads (default 64), each 100 calls deep, going through C at every tenth."""

import sys
import threading
import time

count = int(sys.argv[1]) if len(sys.argv) > 1 else 64
all_deep, never = threading.Barrier(count + 1), threading.Event()


def descend(depth: int) -> None:
    if depth == 0:
        all_deep.wait()
        never.wait()
    elif depth % 10 == 0:
        list(map(lambda _: descend(depth - 1), [0]))
    else:
        descend(depth - 1)


for _ in range(count):
    threading.Thread(target=descend, args=(100,), daemon=True).start()
all_deep.wait()
time.sleep(0.3)
print("ready", flush=True)
time.sleep(3600)
