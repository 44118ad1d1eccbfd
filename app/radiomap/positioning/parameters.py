"""Every fitted number of the estimator, as one value that the compiled loops take.

The same parameters serve every site. `python -m benchmarks.fit` derives them from a directory of data
sets, and docs/method.md has the reasoning behind each stage.
"""

from typing import NamedTuple


class SignalModelParameters(NamedTuple):
    """The signal model: kernel regression of each access point's RSSI over neighboring reference points."""

    # A neighbor at distance d has weight neighbor_weight / (1 + (d / kernel_bandwidth_m)²)². The point itself
    # has weight 1.
    neighbor_weight: float = 0.0558
    kernel_bandwidth_m: float = 4.31
    # The weight of the prior that pulls a rarely detected access point's mean toward `UNDETECTED_DBM`.
    undetected_prior_weight: float = 0.0323
    # The RSSI standard deviation at -75 dBm. It grows with the level, and where the total weight is small.
    rssi_std_db: float = 5.36
    rssi_std_growth_per_db: float = 0.00877
    precision_shrinkage: float = 0.935
    # The bandwidth of the density estimate whose inverse is the prior, so that dense areas are not favored.
    density_bandwidth_m: float = 4.56


class LikelihoodParameters(NamedTuple):
    """A reference point's log score for a scan. matching/likelihood.py has the formula."""

    # The weight of the negative log probability of detecting the scan's access points there.
    detection_weight: float = 0.519
    # The score is this power of the loss. A few readings can fit by chance, so the prior is added to it.
    loss_exponent: float = 8.9
    loss_prior: float = 0.971
    # The device's RSSI offset is estimated for each candidate, shrunk toward zero, and penalized.
    device_offset_shrinkage: float = 0.118
    device_offset_penalty_weight: float = 1.67
    # The weight of the missed-detection penalty.
    missed_detection_weight: float = 0.145


class KrigingParameters(NamedTuple):
    """The kriging weights of a scan's neighbors, and the support that they give to nearby neighbors."""

    # The part of the Sørensen distance between reference points that is noise.
    nugget: float = 0.18
    # The squared bandwidth of the support kernel, over the variance of the neighbors' positions.
    support_bandwidth: float = 5.81
    support_exponent: float = 3.9


class CoverageCoefficients(NamedTuple):
    """Weights of the terms whose sum is the log-odds that a mixed survey has coordinates where a scan is."""

    intercept: float = 6.11
    log_overlap: float = 0.766
    log_mean_overlap: float = 2.69
    outlier_score: float = -0.566
    unknown_fraction: float = 11.6


class RejectionCoefficients(NamedTuple):
    """Weights of the terms whose sum is the log-odds that a scan is from an unsurveyed area."""

    root_excess: float = 11.4
    log_loss: float = 4.12
    distance: float = 6.14
    intercept: float = 5.79
    # A site's tolerance grows by these weights as far as its held-out scans exceed the typical site's,
    # and with the logarithm of how small its survey is.
    site_root_excess: float = 29.8
    site_log_loss: float = 12.3
    site_log_size_ratio: float = 0.813
    typical_root_excess: float = 0.0784
    typical_log_loss: float = -2.8


class RadiusCoefficients(NamedTuple):
    """Weights of the terms whose sum is the logarithm of the 68% radius.

    `site_` terms are from the site's held-out scans, interpolated to this scan's `truncated_fraction`.
    """

    intercept: float = -0.189
    log_spread: float = 0.775
    site_log_error: float = 0.81
    site_log_spread: float = -0.503
    truncated_fraction: float = 0.22
    # The logarithm of the survey's scans per reference point, up to 1.
    log_scans_per_point: float = -0.221


class TailCoefficients(NamedTuple):
    """Weights of the terms whose sum is the logarithm of the 95% radius over the 68% one."""

    intercept: float = 0.507
    # The same logarithm among the site's held-out scans.
    site_log_tail_ratio: float = 0.387
    constant_rssi: float = 0.201


class ConfidenceCoefficients(NamedTuple):
    """Weights of the terms whose sum is the log-odds that a floor or a room is correct."""

    intercept: float = 0.458
    vote_log_odds: float = 0.696
    distance: float = -0.174


class UncertaintyParameters(NamedTuple):
    """The regression coefficients of outlier rejection, accuracy radii and confidences."""

    rejection: RejectionCoefficients = RejectionCoefficients()
    radius: RadiusCoefficients = RadiusCoefficients()
    tail: TailCoefficients = TailCoefficients()
    confidence: ConfidenceCoefficients = ConfidenceCoefficients()


class TrackerParameters(NamedTuple):
    """The Kalman filter of a track. tracking/kalman.py describes its three models."""

    # The walking speed, and the Ornstein-Uhlenbeck time constant of the velocity.
    speed_m_per_s: float = 1.78
    velocity_time_constant_s: float = 5.42
    # Without steps: the time constant of switching between stationary and walking, and the position diffusion
    # of a stationary device.
    mode_time_constant_s: float = 3.26
    drift_m2_per_s: float = 0.0391
    # With steps: the prior probability of a large heading offset, and the position variance per meter walked.
    heading_offset_prior: float = 0.34
    step_noise_m2_per_m: float = 0.425
    # The fraction of a scan's error variance that is correlated with the next, and its decay distance.
    bias_variance_fraction: float = 0.476
    bias_decay_distance_m: float = 6.38
    # Of the Student's t measurement noise: the fewer, the less weight an outlying fix gets.
    degrees_of_freedom: float = 6.06
    # The two radii, over the geometric mean of the filter's spread and the scans' own radius.
    radius_scale: float = 1.1
    radius_95_scale: float = 2.23


class EstimatorParameters(NamedTuple):
    """All fitted parameters, grouped by stage."""

    signal_model: SignalModelParameters = SignalModelParameters()
    likelihood: LikelihoodParameters = LikelihoodParameters()
    kriging: KrigingParameters = KrigingParameters()
    coverage: CoverageCoefficients = CoverageCoefficients()
    uncertainty: UncertaintyParameters = UncertaintyParameters()
    tracker: TrackerParameters = TrackerParameters()


DEFAULT_PARAMETERS = EstimatorParameters()
