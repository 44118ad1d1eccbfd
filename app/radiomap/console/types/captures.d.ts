// Captures and walks.

declare namespace Api {
  type CaptureState = {
    id: string;
    device: string;
    location: Location | null;
    seconds_left: number;
    stored: number;
  };
  type CollectedScan = { measured_at: string };
  type StoredWalk = { stored: number; duplicates: number; skipped: number };

  type CaptureRoutes = [
    ["GET captures", { captures: CaptureState[] }],
    [`GET captures/${string}/scans`, { now: string; scans: CollectedScan[] }],
    ["POST captures" | `GET captures/${string}`, CaptureState],
    ["POST walks", StoredWalk],
  ];
}
