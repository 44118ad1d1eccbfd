// Floors, plans and zones.

declare namespace Api {
  type CoordinateSystem = "metres" | "degrees";
  type FloorSummary = Floor & { level: number | null };
  type Placement = { x: number; y: number; metres_per_pixel: number; rotation_deg: number };
  type PlanDetails = Floor &
    Placement & { id: number; width_px: number; height_px: number; width_m: number; corners_m: number[][] };
  type ZoneGeometry = GeoJSON.Polygon | GeoJSON.MultiPolygon;
  type ZoneName = Floor & { name: string };
  type Zone = GeoJSON.Feature<ZoneGeometry, ZoneName>;
  type SkippedFeatures = {
    reason: "not_polygon" | "no_name" | "unknown_level" | "invalid";
    count: number;
    examples: string[];
  };
  type ZoneImportResult = {
    coordinates: CoordinateSystem;
    zone_count: number;
    replaced_count: number;
    unsurveyed_count: number;
    every_floor_count: number;
    deleted_count: number;
    floors: string[];
    skipped: SkippedFeatures[];
    name_properties: string[];
  };

  type LayoutRoutes = [
    ["GET floors", { floors: FloorSummary[] }],
    ["GET plans", { plans: PlanDetails[] }],
    ["POST plans" | `PATCH plans/${string}`, PlanDetails],
    ["GET zones", { features: Zone[]; unsurveyed: ZoneName[] }],
    ["POST zones", ZoneImportResult],
  ];
}
