"""The built-in families, one file each."""

from confprobench_hf.sources.generated.families.biology import hardy_weinberg
from confprobench_hf.sources.generated.families.chemistry import mass_spectrum
from confprobench_hf.sources.generated.families.maths import spinners
from confprobench_hf.sources.generated.families.physics import circuit
from confprobench_hf.sources.generated.form import Family

# The order is the rota. It alternates subjects and spreads out the families with no figure or with several, so that a
# few problems in a row are already balanced.
FAMILIES = (
    Family("circuit", "physics", circuit.pose),
    Family("spinners", "maths", spinners.pose),
    Family("mass_spectrum", "chemistry", mass_spectrum.pose),
    Family("hardy_weinberg", "biology", hardy_weinberg.pose),
)
