// Global types for the JSDoc annotations of the views and their components.

type QueryValue = string | number | boolean | null | undefined;
type QueryParameters = Record<string, QueryValue | QueryValue[]>;
/** The parameters in the URL fragment. */
type Route = Record<string, string | undefined>;

/** Element content. Arrays are flattened; null, undefined and false are skipped. */
type Child = Node | string | number | null | undefined | false | Child[];
/** A function value is an event listener, as in `{ onclick }`. False, null and undefined are skipped. */
type Attributes = Record<string, QueryValue | ((event: Event) => unknown)>;
/** The element type for a selector such as "p.hint". */
type ElementForSelector<Selector> = Selector extends `${infer Tag}.${string}`
  ? ElementForSelector<Tag>
  : Selector extends keyof HTMLElementTagNameMap
    ? HTMLElementTagNameMap[Selector]
    : never;

/** Site coordinates in meters. */
type Position = { x: number; y: number };
/** A key without the read scope gets only the id, which then also serves as the name. */
type Site = Pick<Api.SiteDetails, "site" | "name"> & Partial<Api.SiteDetails>;
type FloorLayout = Api.Floor & { points: Api.Point[]; plan: Api.PlanDetails | null; level?: number | null };
type SiteLayout = { points: Api.Point[]; floors: FloorLayout[] };

/** The argument of every view's render function. */
interface ViewContext {
  /** Aborts when the view closes, which ends its requests, timers and dialogs. */
  signal: AbortSignal;
  api: Api.RootClient;
  route: Route;
  /** The signed-in API key. */
  key: Api.KeyDetails;
  hasScope: (scope: Api.Scope) => boolean;
  sites: Site[];
  site?: Site;
  reload: () => Promise<void>;
  renderHeader: () => void;
  /** Closes the view and shows `error`. Does nothing if the view is already closed. */
  showError: (error: unknown) => void;
}

/** The context of a view that belongs to one site. */
interface SiteViewContext extends ViewContext {
  site: Site;
  siteApi: Api.SiteClient;
  /** Like `siteApi`, but not aborted when the view closes: for cleanup, and for writes that may need rollback. */
  detachedSiteApi: Api.SiteClient;
}
