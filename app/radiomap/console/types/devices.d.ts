// Device positions, events and history.

declare namespace Api {
  type TimedPosition = Estimate & { device: string; measured_at: string };
  type DeviceState = {
    present: boolean;
    registered: boolean;
    attributes: Record<string, string>;
    last_report_at: string | null;
  };
  type DevicePosition = TimedPosition & DeviceState & { age_s: number };
  /** A registered device that has had no fix. */
  type UnlocatedDevice = DeviceState & { device: string; measured_at: null; age_s: null };
  type ListedDevice = DevicePosition | UnlocatedDevice;
  type FixList = { fixes: TimedPosition[]; total: number; next_cursor: string | null };
  /** The area that an event, a visit or an occupancy count refers to. */
  type Area = Floor & { kind: "site" | "floor" | "room" | "zone"; name: string };
  type ExitReason = "moved" | "silent" | "no_fix" | "site_changed";
  type EventFields = Area & { type: "enter" | "exit"; device: string; at: string; reason?: ExitReason };
  type OccupancyFields = Area & { count: number };
  type VisitFields = Area & {
    device: string;
    entered_at: string;
    left_at: string | null;
    last_seen_at: string;
    duration_s: number;
  };
  type VisitList = { visits: VisitFields[]; total: number };

  type DeviceRoutes = [
    ["GET devices", { devices: ListedDevice[]; next_cursor: string | null }],
    ["GET history", FixList],
    ["GET events", { events: EventFields[] }],
    ["GET occupancy", { occupancy: OccupancyFields[] }],
    ["GET visits", VisitList],
  ];
}
