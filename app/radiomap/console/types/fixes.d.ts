// Position estimates.

declare namespace Api {
  type Neighbor = { location: Location; distance: number; weight: number };
  type Explanation = {
    neighbors?: Neighbor[];
    used?: string[];
    ignored?: { bssid: string; reason: string }[];
  };
  type Estimate = Location & {
    accuracy_m: number | null;
    accuracy95_m: number | null;
    floor_confidence: number | null;
    room_confidence: number | null;
  };
  type FixSource = "survey" | "access_point_locations";
  type Fix = Estimate & Explanation & { zones: { name: string; confidence: number }[]; source: FixSource };
  type NoFix = Problem & Explanation & { reason: string };

  type FixRoutes = [["POST location", Fix]];
}
