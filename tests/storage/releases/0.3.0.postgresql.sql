-- Written by radiomap 0.3.0. Its one key, made for this file alone, is rm_2ef69150746e25e85db3e5110742140bff9e3aaf
SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.access_point_locations (
    site_id integer NOT NULL,
    access_point text NOT NULL,
    x double precision,
    y double precision,
    latitude double precision,
    longitude double precision,
    building text,
    floor text,
    room text
);
CREATE TABLE public.access_point_rules (
    site_id integer NOT NULL,
    access_point text NOT NULL,
    replaces text
);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.area_changes (
    site_id integer NOT NULL,
    revision bigint NOT NULL,
    changed_at double precision NOT NULL,
    mapping bytea NOT NULL
);
CREATE TABLE public.audit_log (
    id bigint NOT NULL,
    at double precision NOT NULL,
    key_id text,
    key_name text,
    action text NOT NULL,
    site text,
    target text,
    device_key text
);
ALTER TABLE ONLY public.audit_log ALTER COLUMN key_name SET STATISTICS 0;
ALTER TABLE ONLY public.audit_log ALTER COLUMN target SET STATISTICS 0;
ALTER TABLE ONLY public.audit_log ALTER COLUMN device_key SET STATISTICS 0;
CREATE SEQUENCE public.audit_log_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.audit_log_id_seq OWNED BY public.audit_log.id;
CREATE TABLE public.captures (
    id text NOT NULL,
    site_id integer NOT NULL,
    device text NOT NULL,
    location json NOT NULL,
    survey text NOT NULL,
    started_at double precision NOT NULL,
    ends_at double precision NOT NULL,
    clock_lag_s double precision
);
ALTER TABLE ONLY public.captures ALTER COLUMN device SET STATISTICS 0;
CREATE TABLE public.changes (
    id integer NOT NULL,
    keys bigint NOT NULL
);
CREATE TABLE public.collected_scans (
    capture_id text NOT NULL,
    readings_id text NOT NULL,
    number bigint NOT NULL,
    scan json NOT NULL
);
CREATE TABLE public.deleted_sites (
    slug text NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.device_attributes (
    site_id integer NOT NULL,
    device_key text NOT NULL,
    name_key text NOT NULL,
    value_key text NOT NULL
);
ALTER TABLE ONLY public.device_attributes ALTER COLUMN device_key SET STATISTICS 0;
ALTER TABLE ONLY public.device_attributes ALTER COLUMN value_key SET STATISTICS 0;
CREATE TABLE public.devices (
    site_id integer NOT NULL,
    device_key text NOT NULL,
    device text NOT NULL,
    key_id text NOT NULL,
    sequence bigint NOT NULL,
    measured_at double precision NOT NULL,
    fixed_at double precision NOT NULL,
    heard_at double precision NOT NULL,
    present boolean NOT NULL,
    building_key text,
    floor_key text,
    room_key text,
    "position" text NOT NULL,
    state bytea
);
ALTER TABLE ONLY public.devices ALTER COLUMN device_key SET STATISTICS 0;
ALTER TABLE ONLY public.devices ALTER COLUMN device SET STATISTICS 0;
ALTER TABLE ONLY public.devices ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY public.devices ALTER COLUMN state SET STATISTICS 0;
CREATE TABLE public.dismissed_suspects (
    scan_row bigint NOT NULL,
    location text NOT NULL
);
CREATE TABLE public.erasures (
    site_id integer NOT NULL,
    device_hash bytea NOT NULL,
    erased_at double precision NOT NULL,
    sequence bigint DEFAULT '0'::bigint NOT NULL
);
ALTER TABLE ONLY public.erasures ALTER COLUMN device_hash SET STATISTICS 0;
CREATE TABLE public.event_cursors (
    site_id integer NOT NULL,
    reader text NOT NULL,
    event_id bigint NOT NULL
);
CREATE TABLE public.events (
    site_id integer NOT NULL,
    id bigint NOT NULL,
    device_key text NOT NULL,
    name_key text NOT NULL,
    device text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    floor text,
    building text,
    type text NOT NULL,
    at double precision NOT NULL,
    reason text
);
ALTER TABLE ONLY public.events ALTER COLUMN device_key SET STATISTICS 0;
ALTER TABLE ONLY public.events ALTER COLUMN device SET STATISTICS 0;
CREATE TABLE public.fix_sequences (
    site_id integer NOT NULL,
    sequence bigint NOT NULL,
    last_event bigint DEFAULT '0'::bigint NOT NULL,
    last_erased_at double precision DEFAULT '0'::double precision NOT NULL,
    area_revision bigint DEFAULT '0'::bigint NOT NULL
);
CREATE TABLE public.floor_levels (
    site_id integer NOT NULL,
    building text NOT NULL,
    floor text NOT NULL,
    level double precision NOT NULL
);
CREATE TABLE public.history (
    site_id integer NOT NULL,
    device_key text NOT NULL,
    measured_at double precision NOT NULL,
    device text NOT NULL,
    x double precision,
    y double precision,
    floor text,
    building text,
    room text,
    latitude double precision,
    longitude double precision,
    accuracy_m double precision,
    accuracy95_m double precision,
    floor_confidence double precision,
    room_confidence double precision,
    zone_names text,
    zone_confidences bytea,
    revision bigint NOT NULL,
    source text DEFAULT 'survey'::text NOT NULL
);
ALTER TABLE ONLY public.history ALTER COLUMN device_key SET STATISTICS 0;
ALTER TABLE ONLY public.history ALTER COLUMN device SET STATISTICS 0;
CREATE TABLE public.imports (
    site_id integer NOT NULL,
    id text NOT NULL,
    file_name text NOT NULL
);
CREATE TABLE public.keys (
    id text NOT NULL,
    secret_hash bytea NOT NULL,
    name text NOT NULL,
    scopes text NOT NULL,
    site text,
    device text,
    rate_limit integer,
    created_at double precision NOT NULL,
    expires_at double precision,
    last_used_at double precision,
    public_key bytea
);
ALTER TABLE ONLY public.keys ALTER COLUMN device SET STATISTICS 0;
CREATE TABLE public.labels (
    site_id integer NOT NULL,
    field text NOT NULL,
    folded text NOT NULL,
    spelling text NOT NULL
);
CREATE TABLE public.leases (
    name text NOT NULL,
    holder text NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.plans (
    id integer NOT NULL,
    site_id integer NOT NULL,
    building text,
    floor text,
    media_type text NOT NULL,
    width_px integer NOT NULL,
    height_px integer NOT NULL,
    metres_per_pixel double precision NOT NULL,
    x double precision NOT NULL,
    y double precision NOT NULL,
    image bytea NOT NULL,
    rotation_deg double precision DEFAULT '0'::double precision NOT NULL
);
CREATE SEQUENCE public.plans_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.plans_id_seq OWNED BY public.plans.id;
CREATE TABLE public.receivers (
    site_id integer NOT NULL,
    receiver text NOT NULL,
    last_seen_at double precision NOT NULL,
    has_disconnected boolean NOT NULL
);
CREATE TABLE public.registrations (
    site_id integer NOT NULL,
    device_key text NOT NULL,
    attributes text NOT NULL
);
ALTER TABLE ONLY public.registrations ALTER COLUMN device_key SET STATISTICS 0;
ALTER TABLE ONLY public.registrations ALTER COLUMN attributes SET STATISTICS 0;
CREATE TABLE public.scan_access_points (
    site_id integer NOT NULL,
    access_point text NOT NULL,
    scan_count bigint NOT NULL
);
CREATE TABLE public.scan_edits (
    site_id integer NOT NULL,
    revision bigint NOT NULL,
    previous_revision bigint NOT NULL,
    scan_rows bytea NOT NULL
);
CREATE TABLE public.scans (
    "row" bigint NOT NULL,
    site_id integer NOT NULL,
    received_at double precision NOT NULL,
    digest bytea NOT NULL,
    id text NOT NULL,
    survey text,
    device text,
    measured_at double precision,
    x double precision,
    y double precision,
    latitude double precision,
    longitude double precision,
    building text,
    floor text,
    room text,
    access_points text NOT NULL,
    rssi bytea NOT NULL,
    ages_ms bytea,
    frequencies bytea,
    revision bigint DEFAULT '0'::bigint NOT NULL,
    import_id text,
    distances_m bytea,
    steps bytea,
    readings_checksum integer
);
ALTER TABLE ONLY public.scans ALTER COLUMN device SET STATISTICS 0;
CREATE SEQUENCE public.scans_row_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.scans_row_seq OWNED BY public.scans."row";
CREATE TABLE public.sighting_batches (
    id bigint NOT NULL,
    site_id integer NOT NULL,
    received_at double precision NOT NULL,
    sightings bytea NOT NULL
);
ALTER TABLE ONLY public.sighting_batches ALTER COLUMN sightings SET STATISTICS 0;
CREATE SEQUENCE public.sighting_batches_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.sighting_batches_id_seq OWNED BY public.sighting_batches.id;
CREATE TABLE public.signal_counts (
    site_id integer NOT NULL,
    day integer NOT NULL,
    building text NOT NULL,
    floor text NOT NULL,
    access_point text NOT NULL,
    heard double precision NOT NULL,
    expected double precision NOT NULL,
    missed double precision NOT NULL,
    instead_of text NOT NULL
);
CREATE TABLE public.sites (
    id integer NOT NULL,
    slug text NOT NULL,
    name text NOT NULL,
    latitude double precision,
    longitude double precision,
    rotation_deg double precision,
    revision bigint NOT NULL,
    rewritten_at_revision bigint NOT NULL,
    scan_count bigint NOT NULL,
    track_secret bytea NOT NULL,
    away_after_s double precision,
    history_days double precision DEFAULT '0'::double precision NOT NULL,
    home_assistant_discovery boolean DEFAULT true NOT NULL
);
CREATE SEQUENCE public.sites_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.sites_id_seq OWNED BY public.sites.id;
CREATE TABLE public.visits (
    site_id integer NOT NULL,
    id bigint NOT NULL,
    device_key text NOT NULL,
    name_key text NOT NULL,
    device text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    floor text,
    building text,
    entered_at double precision NOT NULL,
    left_at double precision,
    last_seen_at double precision
);
ALTER TABLE ONLY public.visits ALTER COLUMN device_key SET STATISTICS 0;
ALTER TABLE ONLY public.visits ALTER COLUMN device SET STATISTICS 0;
CREATE TABLE public.waiting_reports (
    site_id integer NOT NULL,
    reports bytea NOT NULL
);
ALTER TABLE ONLY public.waiting_reports ALTER COLUMN reports SET STATISTICS 0;
CREATE TABLE public.webhooks (
    id text NOT NULL,
    site_id integer NOT NULL,
    url text NOT NULL,
    secret text NOT NULL,
    device text,
    kind text,
    name text,
    created_at double precision NOT NULL,
    batch_id text,
    batch_last_event_id bigint,
    last_delivery_at double precision,
    failures integer NOT NULL,
    last_failure_at double precision,
    last_failure_cause text
);
ALTER TABLE ONLY public.webhooks ALTER COLUMN device SET STATISTICS 0;
CREATE TABLE public.zones (
    site_id integer NOT NULL,
    number integer NOT NULL,
    name text NOT NULL,
    building text,
    floor text,
    shape bytea NOT NULL,
    in_degrees boolean NOT NULL,
    extras text NOT NULL
);
ALTER TABLE ONLY public.audit_log ALTER COLUMN id SET DEFAULT nextval('public.audit_log_id_seq'::regclass);
ALTER TABLE ONLY public.plans ALTER COLUMN id SET DEFAULT nextval('public.plans_id_seq'::regclass);
ALTER TABLE ONLY public.scans ALTER COLUMN "row" SET DEFAULT nextval('public.scans_row_seq'::regclass);
ALTER TABLE ONLY public.sighting_batches ALTER COLUMN id SET DEFAULT nextval('public.sighting_batches_id_seq'::regclass);
ALTER TABLE ONLY public.sites ALTER COLUMN id SET DEFAULT nextval('public.sites_id_seq'::regclass);
INSERT INTO public.access_point_locations VALUES (1, 'rx:door', 1, 2, NULL, NULL, 'house', '1', NULL);
INSERT INTO public.access_point_locations VALUES (1, 'wap8', NULL, NULL, NULL, NULL, NULL, NULL, 'shed');
INSERT INTO public.access_point_rules VALUES (1, 'hotspot', NULL);
INSERT INTO public.alembic_version VALUES ('0015');
INSERT INTO public.area_changes VALUES (1, 3, 1799347734.7137508, '\x919294a4726f6f6da46c6f6674c0c0c0');
INSERT INTO public.area_changes VALUES (1, 4, 1799347734.8180296, '\x919294a4726f6f6da36c6162c0c094a4726f6f6da54c61626f72c0c0');
INSERT INTO public.audit_log VALUES (1, 1799347734.187106, 'environment', 'RADIOMAP_ADMIN_KEY', 'put_site', 'clinic', NULL, NULL);
INSERT INTO public.audit_log VALUES (2, 1799347734.327436, 'environment', 'RADIOMAP_ADMIN_KEY', 'post_scans', 'clinic', NULL, NULL);
INSERT INTO public.audit_log VALUES (3, 1799347734.514053, 'environment', 'RADIOMAP_ADMIN_KEY', 'import_file', 'clinic', 'db246e0a7ef1', NULL);
INSERT INTO public.audit_log VALUES (4, 1799347734.611776, 'environment', 'RADIOMAP_ADMIN_KEY', 'delete_scans', 'clinic', NULL, NULL);
INSERT INTO public.audit_log VALUES (5, 1799347734.768775, 'environment', 'RADIOMAP_ADMIN_KEY', 'relabel_scans', 'clinic', NULL, NULL);
INSERT INTO public.audit_log VALUES (6, 1799347734.882276, 'environment', 'RADIOMAP_ADMIN_KEY', 'post_walk', 'clinic', NULL, NULL);
INSERT INTO public.audit_log VALUES (7, 1799347734.965818, 'environment', 'RADIOMAP_ADMIN_KEY', 'put_rule', 'clinic', 'hotspot', NULL);
INSERT INTO public.audit_log VALUES (8, 1799347735.035858, 'environment', 'RADIOMAP_ADMIN_KEY', 'put_access_point_locations', 'clinic', NULL, NULL);
INSERT INTO public.audit_log VALUES (9, 1799347735.132613, 'environment', 'RADIOMAP_ADMIN_KEY', 'put_zones', 'clinic', NULL, NULL);
INSERT INTO public.audit_log VALUES (10, 1799347735.228517, 'environment', 'RADIOMAP_ADMIN_KEY', 'upload_plan', 'clinic', '1', NULL);
INSERT INTO public.audit_log VALUES (11, 1799347735.359054, 'environment', 'RADIOMAP_ADMIN_KEY', 'create_webhook', 'clinic', '336e950edc71c0f5', NULL);
INSERT INTO public.audit_log VALUES (12, 1799347735.457568, 'environment', 'RADIOMAP_ADMIN_KEY', 'register_device', 'clinic', 'pump-7', 'pump-7');
INSERT INTO public.audit_log VALUES (13, 1799347735.611987, 'environment', 'RADIOMAP_ADMIN_KEY', 'create_key', 'clinic', 'f63e1df2ae00', NULL);
INSERT INTO public.audit_log VALUES (14, 1799347736.295712, 'environment', 'RADIOMAP_ADMIN_KEY', 'list_scans', 'clinic', NULL, NULL);
INSERT INTO public.audit_log VALUES (15, 1799347736.458918, 'environment', 'RADIOMAP_ADMIN_KEY', 'list_receivers', 'clinic', NULL, NULL);
INSERT INTO public.audit_log VALUES (16, 1799347736.500479, 'environment', 'RADIOMAP_ADMIN_KEY', 'list_devices', 'clinic', NULL, NULL);
INSERT INTO public.audit_log VALUES (17, 1799347736.554574, 'environment', 'RADIOMAP_ADMIN_KEY', 'list_events', 'clinic', NULL, NULL);
INSERT INTO public.audit_log VALUES (18, 1799347736.588186, 'environment', 'RADIOMAP_ADMIN_KEY', 'list_visits', 'clinic', NULL, NULL);
INSERT INTO public.audit_log VALUES (19, 1799347736.638512, 'environment', 'RADIOMAP_ADMIN_KEY', 'get_site_history', 'clinic', NULL, NULL);
INSERT INTO public.audit_log VALUES (20, 1799347736.701415, 'environment', 'RADIOMAP_ADMIN_KEY', 'export_scans', 'clinic', 'site', NULL);
INSERT INTO public.changes VALUES (1, 1);
INSERT INTO public.device_attributes VALUES (1, 'pump-7', 'type', 'pump');
INSERT INTO public.devices VALUES (1, 'pump-7', 'pump-7', '(registered)', 4, 0, 0, 1799347735.4991724, false, NULL, NULL, NULL, '{}', NULL);
INSERT INTO public.devices VALUES (1, 'cart', 'cart', 'f63e1df2ae00', 11, 1799347731.679325, 1799347736.2345517, 1799347736.2345517, true, 'house', '1', 'study', '{"x":9.7411,"y":2.0,"floor":"1","building":"house","room":"study","accuracy_m":4.57,"accuracy95_m":9.26,"floor_confidence":0.993,"room_confidence":0.992,"revision":9}', '\x88a474696d65cb41dacff784eb7a10a874696d656c696e6596cb41dacff784eb7a10cb0000000000000000c0cb0000000000000000c438253d3326a33ea538ce80ed8de843483e9f3d30d2a331b75e4a814fb6005df857d7ef2a40c02c42ca6a2c1693d19227a45f48121bc51599a5c400ab636c6f636b5f6c61675f73cb4012388d50000000a5747261636bdc0011cb41dacff784eb7a10cb41dacff784eb7a10a5686f757365a131a57374756479cb4014000000000000cb400b333333333333cb40237b76c63b7311cb3fffffffffffffffcb4012468f170671f2cb401243d35c975578c2c4c0a5ec7f3f746bbd393180f59d3c64644184f50540b44034c0a3ef8b3f936fa9a39c3c6e983eb5ee3f3efb5bbed1b83e3ef5106ea2539c0a199648a397b8ea763f29c3773920879cbfe1deca23f8704e41000000002fef3ac00000803f00000000000000000ad7233b000000001ae7843eb7d8bca2452dea1f000000007694773f29c3773820879cbfe1deca23f8704e41000000002fef3ac00000000000000000000000000000803f000000001ae7843eb7d8bca2452dea1f000000007694773fcb3fefc8929e249e1bcb3fefbf3c9b4df62f01a6737572766579a56672616d65d9374f726967696e286c617469747564653d35322e352c206c6f6e6769747564653d31332e342c20726f746174696f6e5f6465673d302e3029a57374617973939394a473697465a6636c696e6963c0c0cf0006647f4aa162bccb41dacff7836b7a109394a5666c6f6f72a131a131a5686f757365cf0006647f4aa162bdcb41dacff7836b7a109394a4726f6f6da57374756479a131a5686f757365cf0006647f4aa3ee2dcb41dacff7842b7a10b172656164696e67735f636865636b73756dcf01e8717892df4164aa7363616e5f6167655f73cb0000000000000000');
INSERT INTO public.event_cursors VALUES (1, 'webhook:336e950edc71c0f5', 1799347736177269);
INSERT INTO public.events VALUES (1, 1799347735978684, 'cart', 'clinic', 'cart', 'site', 'clinic', NULL, NULL, 'enter', 1799347725.679325, NULL);
INSERT INTO public.events VALUES (1, 1799347735978685, 'cart', '1', 'cart', 'floor', '1', '1', 'house', 'enter', 1799347725.679325, NULL);
INSERT INTO public.events VALUES (1, 1799347735978686, 'cart', 'kitchen', 'cart', 'room', 'kitchen', '1', 'house', 'enter', 1799347725.679325, NULL);
INSERT INTO public.events VALUES (1, 1799347735978687, 'cart', 'küche', 'cart', 'zone', 'Küche', '1', NULL, 'enter', 1799347725.679325, NULL);
INSERT INTO public.events VALUES (1, 1799347736145452, 'cart', 'kitchen', 'cart', 'room', 'kitchen', '1', 'house', 'exit', 1799347728.679325, 'moved');
INSERT INTO public.events VALUES (1, 1799347736145453, 'cart', 'study', 'cart', 'room', 'study', '1', 'house', 'enter', 1799347728.679325, NULL);
INSERT INTO public.events VALUES (1, 1799347736177269, 'cart', 'küche', 'cart', 'zone', 'Küche', '1', NULL, 'exit', 1799347729.679325, 'moved');
INSERT INTO public.fix_sequences VALUES (1, 12, 1799347736177269, 0, 4);
INSERT INTO public.history VALUES (1, 'cart', 1799347725.679325, 'cart', 0, 2, '1', 'house', 'kitchen', NULL, NULL, 4.57, 9.73, 0.994, 0.992, 'Küche', '\x2b8716d9cef7ef3f', 9, 'survey');
INSERT INTO public.history VALUES (1, 'cart', 1799347726.679325, 'cart', 0, 2, '1', 'house', 'kitchen', NULL, NULL, 4.65, 9.44, 0.994, 0.992, 'Küche', '\x2b8716d9cef7ef3f', 9, 'survey');
INSERT INTO public.history VALUES (1, 'cart', 1799347727.679325, 'cart', 0, 2, '1', 'house', 'kitchen', NULL, NULL, 4.58, 9.28, 0.994, 0.992, 'Küche', '\x2b8716d9cef7ef3f', 9, 'survey');
INSERT INTO public.history VALUES (1, 'cart', 1799347728.679325, 'cart', 2.8231, 2, '1', 'house', 'study', NULL, NULL, 4.76, 9.65, 0.993, 0.992, NULL, NULL, 9, 'survey');
INSERT INTO public.history VALUES (1, 'cart', 1799347729.679325, 'cart', 6.8183, 2, '1', 'house', 'study', NULL, NULL, 4.66, 9.45, 0.993, 0.992, NULL, NULL, 9, 'survey');
INSERT INTO public.history VALUES (1, 'cart', 1799347730.679325, 'cart', 8.8025, 2, '1', 'house', 'study', NULL, NULL, 4.59, 9.31, 0.993, 0.992, NULL, NULL, 9, 'survey');
INSERT INTO public.history VALUES (1, 'cart', 1799347731.679325, 'cart', 9.7411, 2, '1', 'house', 'study', NULL, NULL, 4.57, 9.26, 0.993, 0.992, NULL, NULL, 9, 'survey');
INSERT INTO public.imports VALUES (1, 'db246e0a7ef1', 'shed.csv');
INSERT INTO public.keys VALUES ('f63e1df2ae00', '\x0e4f80328c1cb823790f5551ab610b964fdd8596307be4f360ca3042625006cb', 'test', 'report', 'clinic', 'cart', NULL, 1799347735.6242502, 7226582400, 1799347736.2235823, '\xa5a65cb2b1e9c0a4ae588fc85534d8c8f7484e3d28d05cade2e44f09d2e5f42c');
INSERT INTO public.labels VALUES (1, 'building', 'house', 'house');
INSERT INTO public.labels VALUES (1, 'building', 'annex', 'annex');
INSERT INTO public.labels VALUES (1, 'floor', '1', '1');
INSERT INTO public.labels VALUES (1, 'floor', '2', '2');
INSERT INTO public.labels VALUES (1, 'room', 'kitchen', 'kitchen');
INSERT INTO public.labels VALUES (1, 'room', 'study', 'study');
INSERT INTO public.labels VALUES (1, 'room', 'attic', 'attic');
INSERT INTO public.labels VALUES (1, 'survey', 'first', 'first');
INSERT INTO public.labels VALUES (1, 'survey', 'second', 'second');
INSERT INTO public.labels VALUES (1, 'device', 'phone', 'phone');
INSERT INTO public.labels VALUES (1, 'device', 'laptop', 'laptop');
INSERT INTO public.labels VALUES (1, 'room', 'shed', 'shed');
INSERT INTO public.labels VALUES (1, 'room', 'labor', 'Labor');
INSERT INTO public.labels VALUES (1, 'survey', 'no waypoints', 'no waypoints');
INSERT INTO public.plans VALUES (1, 1, 'house', '1', 'image/png', 200, 100, 0.25, 0, 0, '\x89504e470d0a1a0a0000000d49484452000000c8000000640100000000ebfd42a60000001949444154789cedc18100000000c3a0f9531fe00a55010040670a28000153f58ada0000000049454e44ae426082', 0);
INSERT INTO public.receivers VALUES (1, 'door', 1799347735.562757, false);
INSERT INTO public.registrations VALUES (1, 'pump-7', '{"type":"pump"}');
INSERT INTO public.scan_access_points VALUES (1, 'a4:2b:8c:10:22:00', 3);
INSERT INTO public.scan_access_points VALUES (1, 'a4:2b:8c:10:22:01', 3);
INSERT INTO public.scan_access_points VALUES (1, 'a4:2b:8c:10:22:02', 3);
INSERT INTO public.scan_access_points VALUES (1, 'a4:2b:8c:10:22:03', 3);
INSERT INTO public.scan_access_points VALUES (1, 'rtt1', 1);
INSERT INTO public.scan_access_points VALUES (1, 'wap5', 1);
INSERT INTO public.scan_access_points VALUES (1, 'wap6', 1);
INSERT INTO public.scan_access_points VALUES (1, '06:36:ec:6d:2e:c7', 3);
INSERT INTO public.scan_access_points VALUES (1, '06:f5:d3:ef:2d:05', 3);
INSERT INTO public.scan_access_points VALUES (1, '06:f8:c2:be:cf:93', 2);
INSERT INTO public.scan_edits VALUES (1, 3, 0, '\x789c636380000000380007');
INSERT INTO public.scan_edits VALUES (1, 4, 3, '\x789c636180000000280005');
INSERT INTO public.scans VALUES (1, 1, 1799347734.378852, '\xbdb9ce59ac07f30a49363b6bf2a80476', 'kitchen', 'first', 'phone', 1767261600, 0, 2, NULL, NULL, 'house', '1', 'kitchen', 'a4:2b:8c:10:22:00
a4:2b:8c:10:22:01
a4:2b:8c:10:22:02
a4:2b:8c:10:22:03', '\x00000000000044c00000000000004fc00000000000c052c000000000000056c0', NULL, NULL, 1, NULL, NULL, NULL, 1083879765);
INSERT INTO public.scans VALUES (2, 1, 1799347734.378852, '\x052e3866f4355a9c51000d2632b8dd27', 'study', 'first', 'laptop', 1767348000, 10, 2, NULL, NULL, 'house', '1', 'study', 'a4:2b:8c:10:22:00
a4:2b:8c:10:22:01
a4:2b:8c:10:22:02
a4:2b:8c:10:22:03', '\x00000000000052c000000000000045c00000000000004ec000000000000054c0', NULL, NULL, 1, NULL, NULL, NULL, 1524605921);
INSERT INTO public.scans VALUES (3, 1, 1799347734.378852, '\x8ad6c629970ae255fa6666665980de75', 'attic', 'second', 'laptop', 1767434400, 20, 2, NULL, NULL, 'annex', '2', 'attic', 'a4:2b:8c:10:22:00
a4:2b:8c:10:22:01
a4:2b:8c:10:22:02
a4:2b:8c:10:22:03', '\x00000000000056c000000000008053c00000000000004dc000000000000043c0', NULL, NULL, 1, NULL, NULL, NULL, 879607628);
INSERT INTO public.scans VALUES (5, 1, 1799347734.5439534, '\xda503e7b28c05b26dda25cd44658290d', 'da503e7b28c05b26dda25cd4-1', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'shed', 'wap5
wap6', '\x00000000000044c000000000000049c0', NULL, NULL, 2, 'db246e0a7ef1', NULL, NULL, 1211690713);
INSERT INTO public.scans VALUES (4, 1, 1799347734.378852, '\xb132c7abf26655787810aece92bcc5f8', 'c5391238ba09dd127a693928', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'Labor', 'rtt1', '\x00000000000049c0', NULL, NULL, 4, NULL, '\x000000000000e0bf', NULL, 1085546493);
INSERT INTO public.scans VALUES (7, 1, 1799347734.9152584, '\xa304e302f08804378baafdf9d4e0c221', '8071e24c337df0f04c412df0', 'no waypoints', NULL, 1799000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '06:f8:c2:be:cf:93
06:f5:d3:ef:2d:05
06:36:ec:6d:2e:c7', '\x0000000000003bc00000000000004dc000000000008050c0', NULL, NULL, 5, NULL, NULL, '\x0000000000408f4068eedc245bd95240c3f5285c8fc2e53f', 730390207);
INSERT INTO public.scans VALUES (8, 1, 1799347734.9152584, '\xb0c286aeab4cf3979f40970e21e8ac34', '95b725991d956190f763ea22', 'no waypoints', NULL, 1799000002, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '06:f8:c2:be:cf:93
06:f5:d3:ef:2d:05
06:36:ec:6d:2e:c7', '\x0000000000003fc00000000000804ec000000000008050c0', NULL, NULL, 5, NULL, NULL, '\x0000000000408f40ec07114cae885940c3f5285c8fc2e53f', 1473641331);
INSERT INTO public.scans VALUES (9, 1, 1799347734.9152584, '\x917afdd482ed7fd380a632a327fb9f8b', 'a511194346bf8c99ba21ca7a', 'no waypoints', NULL, 1799000004, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '06:f5:d3:ef:2d:05
06:36:ec:6d:2e:c7', '\x0000000000804cc000000000008050c0', NULL, NULL, 5, NULL, NULL, '\x0000000000709740a96178dfe9d55640c3f5285c8fc2e53f0000000000407f40bce251c819395640c3f5285c8fc2e53f', 701120310);
INSERT INTO public.signal_counts VALUES (1, 20825, 'house', '1', 'a4:2b:8c:10:22:01', 0, 7, 0, '');
INSERT INTO public.signal_counts VALUES (1, 20825, 'house', '1', 'a4:2b:8c:10:22:00', 0, 3, 0, '');
INSERT INTO public.signal_counts VALUES (1, 20825, 'house', '1', '', 7, 0, 0, '');
INSERT INTO public.signal_counts VALUES (1, 20825, 'house', '1', 'a4:2b:8c:10:22:02', 0, 7, 0, '');
INSERT INTO public.sites VALUES (1, 'clinic', 'Clinic', 52.5, 13.4, 0, 9, 4, 8, '\xde6ee3b47ba5df474ec278fd8946d1174dfb01e81bc0889c69d0428f67b88ed4', NULL, 3660, true);
INSERT INTO public.visits VALUES (1, 1799347735978684, 'cart', 'clinic', 'cart', 'site', 'clinic', NULL, NULL, 1799347725.679325, NULL, NULL);
INSERT INTO public.visits VALUES (1, 1799347735978685, 'cart', '1', 'cart', 'floor', '1', '1', 'house', 1799347725.679325, NULL, NULL);
INSERT INTO public.visits VALUES (1, 1799347736145453, 'cart', 'study', 'cart', 'room', 'study', '1', 'house', 1799347728.679325, NULL, NULL);
INSERT INTO public.visits VALUES (1, 1799347735978686, 'cart', 'kitchen', 'cart', 'room', 'kitchen', '1', 'house', 1799347725.679325, 1799347728.679325, 1799347727.679325);
INSERT INTO public.visits VALUES (1, 1799347735978687, 'cart', 'küche', 'cart', 'zone', 'Küche', '1', NULL, 1799347725.679325, 1799347729.679325, 1799347728.679325);
INSERT INTO public.webhooks VALUES ('336e950edc71c0f5', 1, 'http://127.0.0.1:9/hook', 'whsec_n/rVDaGClHB9sFYTy1IueBIhZXAK8F4KZuOf2H1JbB4=', 'never-reports', NULL, NULL, 1799347735.389808, NULL, NULL, NULL, 0, NULL, NULL);
INSERT INTO public.zones VALUES (1, 0, 'Küche', NULL, '1', '\x0103000000010000000500000000000000000000c00000000000000000000000000000004000000000000000000000000000000040000000000000104000000000000000c0000000000000104000000000000000c00000000000000000', false, '{"properties":{"color":"red"}}');
SELECT pg_catalog.setval('public.audit_log_id_seq', 20, true);
SELECT pg_catalog.setval('public.plans_id_seq', 1, true);
SELECT pg_catalog.setval('public.scans_row_seq', 9, true);
SELECT pg_catalog.setval('public.sighting_batches_id_seq', 1, true);
SELECT pg_catalog.setval('public.sites_id_seq', 1, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.access_point_locations
    ADD CONSTRAINT pk_access_point_locations PRIMARY KEY (site_id, access_point);
ALTER TABLE ONLY public.access_point_rules
    ADD CONSTRAINT pk_access_point_rules PRIMARY KEY (site_id, access_point);
ALTER TABLE ONLY public.area_changes
    ADD CONSTRAINT pk_area_changes PRIMARY KEY (site_id, revision);
ALTER TABLE ONLY public.audit_log
    ADD CONSTRAINT pk_audit_log PRIMARY KEY (id);
ALTER TABLE ONLY public.captures
    ADD CONSTRAINT pk_captures PRIMARY KEY (id);
ALTER TABLE ONLY public.changes
    ADD CONSTRAINT pk_changes PRIMARY KEY (id);
ALTER TABLE ONLY public.collected_scans
    ADD CONSTRAINT pk_collected_scans PRIMARY KEY (capture_id, readings_id);
ALTER TABLE ONLY public.deleted_sites
    ADD CONSTRAINT pk_deleted_sites PRIMARY KEY (slug);
ALTER TABLE ONLY public.device_attributes
    ADD CONSTRAINT pk_device_attributes PRIMARY KEY (site_id, device_key, name_key);
ALTER TABLE ONLY public.devices
    ADD CONSTRAINT pk_devices PRIMARY KEY (site_id, device_key);
ALTER TABLE ONLY public.dismissed_suspects
    ADD CONSTRAINT pk_dismissed_suspects PRIMARY KEY (scan_row);
ALTER TABLE ONLY public.erasures
    ADD CONSTRAINT pk_erasures PRIMARY KEY (site_id, device_hash);
ALTER TABLE ONLY public.event_cursors
    ADD CONSTRAINT pk_event_cursors PRIMARY KEY (site_id, reader);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT pk_events PRIMARY KEY (site_id, id);
ALTER TABLE ONLY public.fix_sequences
    ADD CONSTRAINT pk_fix_sequences PRIMARY KEY (site_id);
ALTER TABLE ONLY public.floor_levels
    ADD CONSTRAINT pk_floor_levels PRIMARY KEY (site_id, building, floor);
ALTER TABLE ONLY public.history
    ADD CONSTRAINT pk_history PRIMARY KEY (site_id, device_key, measured_at);
ALTER TABLE ONLY public.imports
    ADD CONSTRAINT pk_imports PRIMARY KEY (site_id, id);
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT pk_keys PRIMARY KEY (id);
ALTER TABLE ONLY public.labels
    ADD CONSTRAINT pk_labels PRIMARY KEY (site_id, field, folded);
ALTER TABLE ONLY public.leases
    ADD CONSTRAINT pk_leases PRIMARY KEY (name);
ALTER TABLE ONLY public.plans
    ADD CONSTRAINT pk_plans PRIMARY KEY (id);
ALTER TABLE ONLY public.receivers
    ADD CONSTRAINT pk_receivers PRIMARY KEY (site_id, receiver);
ALTER TABLE ONLY public.registrations
    ADD CONSTRAINT pk_registrations PRIMARY KEY (site_id, device_key);
ALTER TABLE ONLY public.scan_access_points
    ADD CONSTRAINT pk_scan_access_points PRIMARY KEY (site_id, access_point);
ALTER TABLE ONLY public.scan_edits
    ADD CONSTRAINT pk_scan_edits PRIMARY KEY (site_id, revision);
ALTER TABLE ONLY public.scans
    ADD CONSTRAINT pk_scans PRIMARY KEY ("row");
ALTER TABLE ONLY public.sighting_batches
    ADD CONSTRAINT pk_sighting_batches PRIMARY KEY (id);
ALTER TABLE ONLY public.signal_counts
    ADD CONSTRAINT pk_signal_counts PRIMARY KEY (site_id, day, building, floor, access_point, instead_of);
ALTER TABLE ONLY public.sites
    ADD CONSTRAINT pk_sites PRIMARY KEY (id);
ALTER TABLE ONLY public.visits
    ADD CONSTRAINT pk_visits PRIMARY KEY (site_id, id);
ALTER TABLE ONLY public.waiting_reports
    ADD CONSTRAINT pk_waiting_reports PRIMARY KEY (site_id);
ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT pk_webhooks PRIMARY KEY (id);
ALTER TABLE ONLY public.zones
    ADD CONSTRAINT pk_zones PRIMARY KEY (site_id, number);
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT uq_keys_secret_hash UNIQUE (secret_hash);
ALTER TABLE ONLY public.scans
    ADD CONSTRAINT uq_scans_id_site_id UNIQUE (id, site_id);
ALTER TABLE ONLY public.sites
    ADD CONSTRAINT uq_sites_slug UNIQUE (slug);
CREATE INDEX ix_audit_log_at ON public.audit_log USING btree (at);
CREATE INDEX ix_audit_log_key_id_at ON public.audit_log USING btree (key_id, at);
CREATE INDEX ix_audit_log_site_id ON public.audit_log USING btree (site, id);
CREATE INDEX ix_device_attributes_site_id_name_key_value_key ON public.device_attributes USING btree (site_id, name_key, value_key);
CREATE INDEX ix_devices_site_id_key_id ON public.devices USING btree (site_id, key_id);
CREATE INDEX ix_devices_site_id_sequence ON public.devices USING btree (site_id, sequence);
CREATE INDEX ix_events_site_id_device_key_id ON public.events USING btree (site_id, device_key, id);
CREATE INDEX ix_history_site_id_measured_at ON public.history USING btree (site_id, measured_at);
CREATE INDEX ix_plans_site_id ON public.plans USING btree (site_id);
CREATE INDEX ix_scans_building ON public.scans USING btree (building, site_id) WHERE (building IS NOT NULL);
CREATE INDEX ix_scans_device ON public.scans USING btree (device, site_id) WHERE (device IS NOT NULL);
CREATE INDEX ix_scans_floor ON public.scans USING btree (floor, site_id, building) WHERE (floor IS NOT NULL);
CREATE INDEX ix_scans_import_id ON public.scans USING btree (import_id, site_id) WHERE (import_id IS NOT NULL);
CREATE INDEX ix_scans_latitude ON public.scans USING btree (latitude, site_id, longitude) WHERE (latitude IS NOT NULL);
CREATE INDEX ix_scans_readings_checksum ON public.scans USING btree (readings_checksum, site_id) WHERE (readings_checksum IS NOT NULL);
CREATE INDEX ix_scans_room ON public.scans USING btree (room, site_id, floor, building) WHERE (room IS NOT NULL);
CREATE INDEX ix_scans_site_id_row ON public.scans USING btree (site_id, "row");
CREATE INDEX ix_scans_survey ON public.scans USING btree (survey, site_id) WHERE (survey IS NOT NULL);
CREATE INDEX ix_scans_x ON public.scans USING btree (x, site_id, y) WHERE (x IS NOT NULL);
CREATE INDEX ix_visits_site_id_device_key_entered_at ON public.visits USING btree (site_id, device_key, entered_at);
CREATE INDEX ix_visits_site_id_entered_at ON public.visits USING btree (site_id, entered_at);
CREATE INDEX ix_visits_site_id_left_at ON public.visits USING btree (site_id, left_at);
CREATE INDEX ix_webhooks_site_id ON public.webhooks USING btree (site_id);
ALTER TABLE ONLY public.access_point_locations
    ADD CONSTRAINT fk_access_point_locations_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.access_point_rules
    ADD CONSTRAINT fk_access_point_rules_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.area_changes
    ADD CONSTRAINT fk_area_changes_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.captures
    ADD CONSTRAINT fk_captures_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.collected_scans
    ADD CONSTRAINT fk_collected_scans_capture_id FOREIGN KEY (capture_id) REFERENCES public.captures(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.device_attributes
    ADD CONSTRAINT fk_device_attributes_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.devices
    ADD CONSTRAINT fk_devices_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dismissed_suspects
    ADD CONSTRAINT fk_dismissed_suspects_scan_row FOREIGN KEY (scan_row) REFERENCES public.scans("row") ON DELETE CASCADE;
ALTER TABLE ONLY public.erasures
    ADD CONSTRAINT fk_erasures_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.event_cursors
    ADD CONSTRAINT fk_event_cursors_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.events
    ADD CONSTRAINT fk_events_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.fix_sequences
    ADD CONSTRAINT fk_fix_sequences_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.floor_levels
    ADD CONSTRAINT fk_floor_levels_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.history
    ADD CONSTRAINT fk_history_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.imports
    ADD CONSTRAINT fk_imports_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.labels
    ADD CONSTRAINT fk_labels_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.plans
    ADD CONSTRAINT fk_plans_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.receivers
    ADD CONSTRAINT fk_receivers_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.registrations
    ADD CONSTRAINT fk_registrations_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.scan_access_points
    ADD CONSTRAINT fk_scan_access_points_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.scan_edits
    ADD CONSTRAINT fk_scan_edits_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.scans
    ADD CONSTRAINT fk_scans_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.sighting_batches
    ADD CONSTRAINT fk_sighting_batches_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.signal_counts
    ADD CONSTRAINT fk_signal_counts_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.visits
    ADD CONSTRAINT fk_visits_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.waiting_reports
    ADD CONSTRAINT fk_waiting_reports_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT fk_webhooks_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.zones
    ADD CONSTRAINT fk_zones_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
