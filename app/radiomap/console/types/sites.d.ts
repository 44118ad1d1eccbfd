// Sites and their settings.

declare namespace Api {
  type Origin = { latitude: number; longitude: number; rotation_deg?: number };
  type SiteDetails = {
    site: string;
    /** Differs from that of a deleted site with the same id. */
    instance_id: string;
    name: string;
    origin: Origin | null;
    revision: number;
    scan_count: number;
    history_days: number;
    away_after_s: number | null;
    home_assistant_discovery: boolean;
  };
  type SiteSettings = Omit<SiteDetails, "site" | "revision" | "scan_count">;
  type SiteChanges = Partial<SiteSettings>;
  type ArchiveCounts = {
    plans: number;
    zones: number;
    rules: number;
    new_scans: number;
    overwritten_scans: number;
    removed_scans: number;
    changed_parts: string[];
    changed_settings: SiteChanges;
    kept: string[];
  };
  type WebhookDetails = {
    id: string;
    url: string;
    device: string | null;
    kind: Area["kind"] | null;
    name: string | null;
    failures: number;
    waiting: number;
    last_delivery_at: string | null;
    last_failure: { cause: string } | null;
  };

  type WebhookRoutes = [
    ["GET webhooks", { webhooks: WebhookDetails[] }],
    ["POST webhooks", WebhookDetails & { secret: string }],
    [`POST webhooks/${string}/test`, { delivered: boolean; cause: string | null }],
  ];
}
