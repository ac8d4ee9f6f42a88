"""Checks of the search backends against brute force."""

import subprocess
import sys
from typing import Any

import numpy as np
import torch

from numeracy.errors import RunError
from numeracy.search import has_faiss, open_exact
from numeracy.workflows.launch.receipts import child_environment

KEYS, K = 5000, 20
# Faiss may abort its process, so it gets one of its own.
TRY_FAISS = """
import sys, torch
from numeracy.search.flat import runs_on
from numeracy.workflows.doctor.search import exact_search
device = torch.device(sys.argv[1])
exact_search(device, "faiss")
print("the GPU" if device.type == "cuda" and runs_on(device) else "the CPU")
"""


def exact_search(device: torch.device, backend: str = "torch") -> str:
    vectors = np.random.default_rng(0).normal(1, 1, (KEYS + 32, 64)).astype(np.float32)
    keys, queries = vectors[:KEYS], vectors[KEYS:]
    expected = np.stack([np.square(keys.astype(np.float64) - query).sum(1).argsort()[:K] for query in queries])
    index: Any = open_exact(keys, None, backend, device)
    # The search corrects a backend that is wrong, so the backend's own candidates are looked at too.
    with torch.inference_mode():
        proposed = index.propose(queries, 4 * K)[1]
    if not all(map(np.all, map(np.isin, expected, proposed))) or (index.search(queries, K).ids != expected).any():
        raise RunError(f"The {backend} backend's neighbours on {device.type} are not the nearest. Please report this.")
    return f"torch on {device.type} finds the neighbours that brute force does"


def faiss(device: torch.device) -> str:
    if not has_faiss():
        return "not installed. Only knn.index=approximate needs it: pip install faiss-cpu"
    command = [sys.executable, "-c", TRY_FAISS, str(device)]
    tried = subprocess.run(command, capture_output=True, text=True, env=child_environment(), timeout=600)
    if tried.returncode:
        cause = (tried.stderr.strip().splitlines() or [f"It ended with code {tried.returncode}"])[-1]
        fix = "Uninstall faiss-cpu and faiss-gpu, and install one of them again."
        if sys.platform == "darwin":
            fix = "On a Mac, take torch and Faiss both from conda-forge, or uninstall Faiss."
        raise RunError(f"{cause.rstrip('.')}. {fix} Exact search also works without it.")
    return f"it finds the neighbours that exact search does, on {tried.stdout.strip()}"
