//! What a Hamiltonian sampler reports about each draw.

/// The report on one transition of NUTS or HMC. The fields carry ArviZ's names.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Transition {
    /// The log density of the draw in unconstrained coordinates, with all constants.
    pub lp: f64,
    /// The mean acceptance probability along the trajectory.
    pub acceptance_rate: f64,
    /// The leapfrog step size used.
    pub step_size: f64,
    /// How many times the trajectory doubled; 0 for HMC.
    pub tree_depth: u32,
    /// The number of leapfrog steps, one gradient each.
    pub n_steps: u32,
    /// Whether the energy error grew so large that the trajectory was abandoned.
    pub diverging: bool,
    /// Whether the limit on depth, and not a U-turn, ended the trajectory.
    pub reached_max_treedepth: bool,
    /// The most by which the Hamiltonian rose above its starting value along the trajectory.
    pub max_energy_error: f64,
    /// The Hamiltonian at the draw.
    pub energy: f64,
}
