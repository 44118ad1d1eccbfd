// Accuracy reports, access points and map health.

declare namespace Api {
  type Errors = {
    mean_error_m: number | null;
    median_error_m: number | null;
    p75_error_m: number | null;
    p95_error_m: number | null;
    error_percentiles_m: number[];
    floor_hit_rate: number | null;
    room_hit_rate: number | null;
  };
  type PlaceResult = { location: Location; mean_error_m: number | null; miss_rate: number };
  type ConfusedRooms = { location: Location; taken_for: Location; scans: number };
  type Report = Errors & {
    tested_on: string;
    tested_scans: number;
    caveat: string | null;
    accuracy_coverage: number | null;
    accuracy95_coverage: number | null;
    refusal_rate: number;
    classic: Errors;
    classic_k: number;
    places: PlaceResult[];
    worst_places: PlaceResult[];
    survey_next: PlaceResult[];
    confused_rooms: ConfusedRooms[];
  };
  type AccessPoint = {
    bssid: string;
    location: Location;
    scan_count: number;
    strongest_rssi: number;
    last_heard_at: string | null;
  };
  type SignalPoint = { location: Location; rssi: number; share: number };
  type Rule = { bssid: string; excluded: boolean; replaces: string | null };
  type SuspectScan = {
    id: string | null;
    survey: string | null;
    location: Location;
    x: number | null;
    y: number | null;
    sounds_like: Location;
  };
  type ChangedAccessPoint = { bssid: string; floors: Floor[]; scans: number };
  type SilentAccessPoint = ChangedAccessPoint & { likely_successor: string | null };
  type MovingAccessPoint = { bssid: string; usual_location: Location; far_location: Location };
  type ChangedFloor = Floor & { silent_share: number; new_share: number };
  type Health = {
    live_fixes: number;
    suspect_scan_count: number;
    suspect_scans: SuspectScan[];
    dismissed_scans: SuspectScan[];
    moving_access_points: MovingAccessPoint[];
    silent_access_points: SilentAccessPoint[];
    new_access_points: ChangedAccessPoint[];
    floors_to_resurvey: ChangedFloor[];
  };

  type QualityRoutes = [
    ["GET access-point-rules", { rules: Rule[] }],
    ["GET access-points", { access_points: AccessPoint[] }],
    [`GET access-points/${string}/signal-map`, { points: SignalPoint[] }],
    ["GET health", Health],
    ["GET holdouts", { holdouts: string[] }],
    ["GET report", Report],
  ];
}
