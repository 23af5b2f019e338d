"""exp(-iH) as a Chebyshev series, which needs only products of H with a state.

With K = -iH / R for a radius R that bounds the norm of H, φ₀ = ψ, φ₁ = Kφ₀ and
φₖ₊₁ = 2Kφₖ + φₖ₋₁, the result is J₀(R) φ₀ + 2 Σ Jₖ(R) φₖ (Tal-Ezer and Kosloff, 1984).
"""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

# A Hamiltonian beyond this norm gives NaN: its phases have lost their digits, and would take hours.
LARGEST_NORM = 1e6


def coefficients(radius: float) -> NDArray[np.float64]:
    """The series' coefficients, until Bessel's bound (R/2)ᵏ / k! on them falls below rounding."""
    length = next(k for k in itertools.count(4) if (radius / 2) ** k / math.factorial(k) < 1e-18)
    circle = np.linspace(0, 2 * np.pi, 4 * length, endpoint=False)
    bessel = np.fft.fft(np.exp(1j * radius * np.sin(circle)))[:length].real / len(circle)
    return np.where(np.arange(length) == 0, 1.0, 2.0) * bessel
