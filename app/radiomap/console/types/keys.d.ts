// Keys and the audit log.

declare namespace Api {
  type Scope = "locate" | "report" | "survey" | "map" | "devices" | "read" | "admin";
  type KeyDetails = {
    id: string;
    name: string;
    scopes: Scope[];
    site: string | null;
    device: string | null;
    created_at: string | null;
    expires_at: string | null;
    last_used_at: string | null;
  };
  type NewKey = KeyDetails & { key: string };
  type AuditLogEntry = {
    at: string;
    key_id: string | null;
    key_name: string | null;
    action: string;
    site: string | null;
    target: string | null;
  };
  type AuditLogPage = { entries: AuditLogEntry[]; total: number; next_cursor: number | null };

  type KeyRoutes = [
    ["GET audit-log", AuditLogPage],
    ["GET keys", { keys: KeyDetails[] }],
    ["POST keys", NewKey],
    ["GET keys/self", KeyDetails],
  ];
}
