// Survey scans, imports and access point locations.

declare namespace Api {
  /** A reference point. `location` is as surveyed, possibly in degrees; `x` and `y` are in meters. */
  type Point = { location: Location; x: number | null; y: number | null; scan_count: number };
  type PlacementReason = "no_overlap" | "no_steps" | "wrong_compass" | "no_common_access_points";
  type SurveySummary = {
    survey: string | null;
    placement: "waypoints" | "estimated" | "pending" | "rejected";
    reason?: PlacementReason;
    scan_count: number;
    last_scan_at: string;
    buildings: string[];
    floors: string[];
    rooms: string[];
    devices: string[];
  };
  type ImportSummary = {
    import_id: string;
    file_name: string | null;
    imported_at: string;
    scan_count: number;
    surveys: string[];
  };
  type PreviewedScan = {
    location: Location;
    measured_at?: string | null;
    signals: Record<string, number>;
    readings: number;
  };
  type Preview = {
    extent: Record<string, number[]>;
    floors: (Floor & { rooms: string[] })[];
    access_points: number;
    known_access_points: number;
    first_scans: PreviewedScan[];
  };
  type ReadReport = {
    format: string;
    readings: number;
    columns: Record<string, string>;
    ignored_columns: string[];
    not_heard: number[];
    dropped_readings: number;
    skipped: Record<string, number>;
    warnings: string[];
    empty_rows: number;
    first_empty_rows: number[];
  };
  type Imported = {
    stored: number;
    duplicates: number;
    copies?: number;
    import_id?: string | null;
    read: ReadReport;
    preview?: Preview;
    archive?: ArchiveCounts;
  };
  type Changed = { matched: number; revision: number };
  type EstimatedScan = Floor & { survey: string | null; x: number; y: number };
  type AccessPointLocation = Location & { bssid: string };
  type StoredAccessPointLocations = { stored: number; added: number; changed: number; removed: number };

  type SurveyRoutes = [
    ["GET access-point-locations", { access_points: AccessPointLocation[] }],
    [`${"PUT" | "PATCH"} access-point-locations`, StoredAccessPointLocations],
    ["GET estimated-scans", { scans: EstimatedScan[]; settled: boolean }],
    ["GET imports", { imports: ImportSummary[] }],
    ["POST imports", Imported],
    ["GET points", { points: Point[] }],
    ["GET scans", { scans: { signals: unknown }[] }],
    [`${"PATCH" | "DELETE"} scans`, Changed],
    ["GET surveys", { surveys: SurveySummary[] }],
  ];
}
