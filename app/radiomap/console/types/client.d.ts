// The typed HTTP client. Only `tsc` reads the files in this directory.

/** Response bodies, named as in tests/api/openapi.json and limited to the fields that the console reads. */
declare namespace Api {
  type Floor = { building?: string | null; floor?: string | null };
  /** `x` and `y` are in meters. A room-only location has neither. */
  type Location = Floor & {
    room?: string | null;
    x?: number | null;
    y?: number | null;
    latitude?: number | null;
    longitude?: number | null;
  };
  type Problem = { detail: string; code?: string };

  /** Response body by request, for paths under /v1/. */
  type RootRoutes = [
    ...KeyRoutes,
    ["GET sites", { sites: SiteDetails[] }],
    [`${"GET" | "PUT"} sites/${string}`, SiteDetails],
  ];

  /** Response body by request, for paths under /v1/sites/{site}/. */
  type SiteRoutes = [
    ...AssetRoutes,
    ...CaptureRoutes,
    ...DeviceRoutes,
    ...FixRoutes,
    ...LayoutRoutes,
    ...QualityRoutes,
    ...SurveyRoutes,
    ...WebhookRoutes,
  ];

  /** The body type of the first of `Routes` that matches `Request`, or `unknown`. */
  type ResponseBody<Routes, Request> = Routes extends [[infer Pattern, infer Body], ...infer Rest]
    ? Request extends Pattern
      ? Body
      : ResponseBody<Rest, Request>
    : unknown;

  type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  type ResponseType = "json" | "blob" | "json-with-etag";

  interface RequestOptions<M = Method, T = ResponseType> {
    method?: M;
    responseType?: T;
    query?: QueryParameters;
    json?: object;
    file?: Blob;
    headers?: Record<string, string>;
    /** Sends the request even if the page is unloading. */
    keepalive?: boolean;
    /** Aborts this request before its view closes. */
    signal?: AbortSignal;
    /** Overrides the stored API key. */
    key?: string;
  }

  /** Sends a request. The result type follows from `path`, `method` and `responseType`. */
  type Client<Routes> = <Path extends string, M extends Method = "GET", T extends ResponseType = "json">(
    path: Path,
    options?: RequestOptions<M, T>,
  ) => Promise<
    {
      json: ResponseBody<Routes, `${M} ${Path}`>;
      blob: Blob;
      "json-with-etag": { body: ResponseBody<Routes, `${M} ${Path}`>; etag: string };
    }[NoInfer<T>]
  >;
  type RootClient = Client<RootRoutes>;
  type SiteClient = Client<SiteRoutes>;
}
