"""The built-in families, one file each."""

from confprobench_hf.sources.generated.families.biology import (
    cardiac_output,
    enzyme_kinetics,
    food_web,
    hardy_weinberg,
    micrograph,
    pedigree,
    quadrats,
    restriction_gel,
)
from confprobench_hf.sources.generated.families.chemistry import (
    colorimetry,
    equilibrium,
    galvanic_cell,
    limiting_reagent,
    mass_spectrum,
    reaction_profile,
    solubility_curve,
    titration_curve,
)
from confprobench_hf.sources.generated.families.maths import (
    angle_chase,
    bar_chart,
    floor_plan,
    land_survey,
    linear_system,
    parabola,
    sequences,
    spinners,
)
from confprobench_hf.sources.generated.families.physics import (
    beam,
    circuit,
    collision,
    gas_cycle,
    incline,
    motion_graph,
    thin_lens,
    waves,
)
from confprobench_hf.sources.generated.form import Family

# The order is the rota. It alternates subjects and spreads out the families with no figure or with several, so that a
# few problems in a row are already balanced.
FAMILIES = (
    Family("angle_chase", "maths", angle_chase.pose),
    Family("circuit", "physics", circuit.pose),
    Family("limiting_reagent", "chemistry", limiting_reagent.pose),
    Family("pedigree", "biology", pedigree.pose),
    Family("spinners", "maths", spinners.pose),
    Family("motion_graph", "physics", motion_graph.pose),
    Family("titration_curve", "chemistry", titration_curve.pose),
    Family("enzyme_kinetics", "biology", enzyme_kinetics.pose),
    Family("linear_system", "maths", linear_system.pose),
    Family("thin_lens", "physics", thin_lens.pose),
    Family("mass_spectrum", "chemistry", mass_spectrum.pose),
    Family("cardiac_output", "biology", cardiac_output.pose),
    Family("parabola", "maths", parabola.pose),
    Family("incline", "physics", incline.pose),
    Family("equilibrium", "chemistry", equilibrium.pose),
    Family("food_web", "biology", food_web.pose),
    Family("bar_chart", "maths", bar_chart.pose),
    Family("waves", "physics", waves.pose),
    Family("reaction_profile", "chemistry", reaction_profile.pose),
    Family("restriction_gel", "biology", restriction_gel.pose),
    Family("sequences", "maths", sequences.pose),
    Family("gas_cycle", "physics", gas_cycle.pose),
    Family("galvanic_cell", "chemistry", galvanic_cell.pose),
    Family("quadrats", "biology", quadrats.pose),
    Family("floor_plan", "maths", floor_plan.pose),
    Family("collision", "physics", collision.pose),
    Family("colorimetry", "chemistry", colorimetry.pose),
    Family("micrograph", "biology", micrograph.pose),
    Family("land_survey", "maths", land_survey.pose),
    Family("beam", "physics", beam.pose),
    Family("solubility_curve", "chemistry", solubility_curve.pose),
    Family("hardy_weinberg", "biology", hardy_weinberg.pose),
)
