// The device registry and fixed receivers.

declare namespace Api {
  type RegisteredSheet = {
    created: number;
    updated: number;
    unchanged: number;
    device_column: string;
    attribute_columns: string[];
  };
  type ReceiverDetails = { receiver: string; online: boolean; last_seen_at: string | null };

  type AssetRoutes = [["POST devices", RegisteredSheet], ["GET receivers", { receivers: ReceiverDetails[] }]];
}
