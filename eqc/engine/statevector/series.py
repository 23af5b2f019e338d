"""Polynomials that stand for functions: sines and cosines that vectorise, and exp(-iH).

With K = -iH / R for a radius R that bounds the norm of H, φ₀ = ψ, φ₁ = Kφ₀ and φₖ₊₁ = 2Kφₖ + φₖ₋₁,
Chebyshev's series is exp(-iH) ψ = J₀(R) φ₀ + 2 Σ Jₖ(R) φₖ. It needs only products of H with a state.
"""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

# Taylor's series of (cos(r) - 1) / r² and (sin(r) / r - 1) / r² in r², highest power first.
# They are exact to rounding for |r| up to π / 2.
COSINE_TAIL = tuple((-1) ** k / math.factorial(2 * k) for k in range(10, 0, -1))
SINE_TAIL = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, 0, -1))
REST_OF_PI = 1.2246467991473532e-16
"""π less its nearest double."""


def chebyshev(radius: float) -> NDArray[np.float64]:
    """The series' coefficients, until Bessel's bound (R/2)ᵏ / k! on them falls below rounding."""
    length = next(k for k in itertools.count(4) if (radius / 2) ** k / math.factorial(k) < 1e-18)
    circle = np.linspace(0, 2 * np.pi, 4 * length, endpoint=False)
    bessel = np.fft.fft(np.exp(1j * radius * np.sin(circle)))[:length].real / len(circle)
    return np.where(np.arange(length) == 0, 1.0, 2.0) * bessel
