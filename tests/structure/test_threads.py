import subprocess
import sys

# Factorises on a daemon thread, as a request does, and leaves both the thread and the last factors alive.
REQUESTS = """
import threading, queue, numpy as np
from scipy import sparse
from models.structure import superlu
from models.structure.factors import lu_factors

made = queue.Queue()

def request():
    made.put(lu_factors(sparse.csc_array(2 * np.eye(3))))
    threading.Event().wait()

for _ in range(10):
    threading.Thread(target=request, daemon=True).start()
    factors = made.get()
print(factors.solve(np.ones(3))[0], len(superlu._keeper.made))
"""


def test_factors_made_for_requests_are_freed_and_let_the_process_exit_cleanly():
    done = subprocess.run([sys.executable, "-c", REQUESTS], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    motion, kept = done.stdout.split()
    assert float(motion) == 0.5 and int(kept) < 5
