-- Written by radiomap 0.1.0. The key and the capture were given known names, and the capture, the
-- erasure and the counts were dated far ahead so that they do not expire.
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.access_point_rules (
    site_id integer NOT NULL,
    access_point text NOT NULL,
    replaces text
);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.captures (
    id text NOT NULL,
    site_id integer NOT NULL,
    device text NOT NULL,
    location json NOT NULL,
    survey text NOT NULL,
    started_at double precision NOT NULL,
    ends_at double precision NOT NULL
);
CREATE TABLE public.changes (
    id integer NOT NULL,
    keys bigint NOT NULL
);
CREATE TABLE public.deleted_sites (
    slug text NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.erasures (
    site_id integer NOT NULL,
    device_hash bytea NOT NULL,
    erased_at double precision NOT NULL
);
CREATE TABLE public.fix_sequences (
    site_id integer NOT NULL,
    sequence bigint NOT NULL
);
CREATE TABLE public.keys (
    id text NOT NULL,
    secret_hash bytea NOT NULL,
    name text NOT NULL,
    scopes text NOT NULL,
    site text,
    device text,
    rate_limit integer,
    created_at double precision NOT NULL
);
CREATE TABLE public.last_fixes (
    site_id integer NOT NULL,
    device text NOT NULL,
    measured_at double precision NOT NULL,
    received_at double precision NOT NULL,
    sequence bigint NOT NULL,
    building text,
    floor text,
    room text,
    "position" json NOT NULL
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
    image bytea NOT NULL
);
CREATE SEQUENCE public.plans_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.plans_id_seq OWNED BY public.plans.id;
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
    frequencies bytea
);
CREATE SEQUENCE public.scans_row_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.scans_row_seq OWNED BY public.scans."row";
CREATE TABLE public.signal_counts (
    site_id integer NOT NULL,
    day integer NOT NULL,
    building text NOT NULL,
    floor text NOT NULL,
    access_point text NOT NULL,
    heard double precision NOT NULL,
    expected double precision NOT NULL,
    missed double precision NOT NULL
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
    track_secret bytea NOT NULL
);
CREATE SEQUENCE public.sites_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.sites_id_seq OWNED BY public.sites.id;
ALTER TABLE ONLY public.plans ALTER COLUMN id SET DEFAULT nextval('public.plans_id_seq'::regclass);
ALTER TABLE ONLY public.scans ALTER COLUMN "row" SET DEFAULT nextval('public.scans_row_seq'::regclass);
ALTER TABLE ONLY public.sites ALTER COLUMN id SET DEFAULT nextval('public.sites_id_seq'::regclass);
INSERT INTO public.access_point_rules VALUES (1, 'hotspot', NULL);
INSERT INTO public.access_point_rules VALUES (1, 'wap9', 'wap2');
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.captures VALUES ('0123456789ab', 1, 'walker', '[null, null, null, null, null, null, "hall"]', 'capture 2027-01-04T13:25:13Z 7780', 1799069113.3066072, 7000000000);
INSERT INTO public.changes VALUES (1, 2);
INSERT INTO public.deleted_sites VALUES ('deleted', 1);
INSERT INTO public.erasures VALUES (1, '\x1dd9fb612aac31eccdb1690a1ce14107cc79e9c70e2fc1485bf238b026c4f8dc', 7000000000);
INSERT INTO public.fix_sequences VALUES (1, 3);
INSERT INTO public.keys VALUES ('8f33e96ef72a', '\xfd353193bcdfa2172c3d36d1cbf987aa0be1e9135c92ce457b2f027d755657bc', 'test', 'report', 'clinic', 'cart', 100, 1799069113.2629013);
INSERT INTO public.last_fixes VALUES (1, 'cart', 1799069113.2864752, 1799069113.2864752, 2, 'A', '1', 'Küche', '{"x": 2.0, "y": 1.5, "floor": "1", "building": "A", "room": "K\u00fcche", "latitude": 52.50000269, "longitude": 13.40003655, "accuracy_m": 7.66, "accuracy95_m": 16.86, "floor_confidence": 0.997, "room_confidence": 0.997, "revision": 4}');
INSERT INTO public.plans VALUES (1, 1, 'A', '1', 'image/png', 8, 4, 0.25, 0, 0, '\x89504e470d0a1a0a0000000d49484452000000080000000401000000009bb6435d0000000b49444154789c636080000000080001b75873950000000049454e44ae426082');
INSERT INTO public.scans VALUES (1, 1, 1799069113.197067, '\x9960ef732bfd5b2737b10e680cc6877b', 'metres', 'first walk', 'phone', 1767261600.25, 2, 1.5, NULL, NULL, 'A', '1', 'Küche', 'a4:2b:8c:10:22:f1
wap2
wap3
hotspot', '\x00000000000045c00000000000404ec00000000000c051c000000000000049c0', NULL, NULL);
INSERT INTO public.scans VALUES (2, 1, 1799069113.197067, '\x18916087f3685d9333b0addb6dec30f0', 'degrees', NULL, NULL, NULL, NULL, NULL, 52.5002, 13.4001, NULL, NULL, NULL, 'wap3
wap4', '\x00000000008046c000000000000049c0', '\x0000000000407a40000000000000f87f', '\x00000000003cb440000000000000f87f');
INSERT INTO public.scans VALUES (3, 1, 1799069113.2078843, '\xda503e7b28c05b26dda25cd44658290d', 'da503e7b28c05b26dda25cd4-1', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'shed', 'wap5
wap6', '\x00000000000044c000000000000049c0', NULL, NULL);
INSERT INTO public.scans VALUES (4, 1, 1799069113.2078843, '\xda503e7b28c05b26dda25cd44658290d', 'da503e7b28c05b26dda25cd4-2', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'shed', 'wap5
wap6', '\x00000000000044c000000000000049c0', NULL, NULL);
INSERT INTO public.signal_counts VALUES (1, 81000, 'A', '1', '', 1, 0, 0);
INSERT INTO public.signal_counts VALUES (1, 81000, 'A', '1', 'wap3', 0, 1, 0);
INSERT INTO public.signal_counts VALUES (1, 81000, 'A', '1', 'wap2', 0, 1, 0);
INSERT INTO public.signal_counts VALUES (1, 81000, 'A', '1', 'a4:2b:8c:10:22:f1', 0, 1, 0);
INSERT INTO public.sites VALUES (1, 'clinic', 'Clinic', 52.5, 13.4, 30, 4, 0, 4, '\xdef208e2063b5d6c701077b7ec5effa532521a872cc96c91b15619a662310860');
SELECT pg_catalog.setval('public.plans_id_seq', 1, true);
SELECT pg_catalog.setval('public.scans_row_seq', 5, true);
SELECT pg_catalog.setval('public.sites_id_seq', 2, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.access_point_rules
    ADD CONSTRAINT pk_access_point_rules PRIMARY KEY (site_id, access_point);
ALTER TABLE ONLY public.captures
    ADD CONSTRAINT pk_captures PRIMARY KEY (id);
ALTER TABLE ONLY public.changes
    ADD CONSTRAINT pk_changes PRIMARY KEY (id);
ALTER TABLE ONLY public.deleted_sites
    ADD CONSTRAINT pk_deleted_sites PRIMARY KEY (slug);
ALTER TABLE ONLY public.erasures
    ADD CONSTRAINT pk_erasures PRIMARY KEY (site_id, device_hash);
ALTER TABLE ONLY public.fix_sequences
    ADD CONSTRAINT pk_fix_sequences PRIMARY KEY (site_id);
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT pk_keys PRIMARY KEY (id);
ALTER TABLE ONLY public.last_fixes
    ADD CONSTRAINT pk_last_fixes PRIMARY KEY (site_id, device);
ALTER TABLE ONLY public.plans
    ADD CONSTRAINT pk_plans PRIMARY KEY (id);
ALTER TABLE ONLY public.scans
    ADD CONSTRAINT pk_scans PRIMARY KEY ("row");
ALTER TABLE ONLY public.signal_counts
    ADD CONSTRAINT pk_signal_counts PRIMARY KEY (site_id, day, building, floor, access_point);
ALTER TABLE ONLY public.sites
    ADD CONSTRAINT pk_sites PRIMARY KEY (id);
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT uq_keys_secret_hash UNIQUE (secret_hash);
ALTER TABLE ONLY public.scans
    ADD CONSTRAINT uq_scans_id_site_id UNIQUE (id, site_id);
ALTER TABLE ONLY public.sites
    ADD CONSTRAINT uq_sites_slug UNIQUE (slug);
CREATE INDEX ix_last_fixes_received_at ON public.last_fixes USING btree (received_at);
CREATE INDEX ix_last_fixes_site_id_sequence ON public.last_fixes USING btree (site_id, sequence);
CREATE INDEX ix_plans_site_id ON public.plans USING btree (site_id);
CREATE INDEX ix_scans_site_id_row ON public.scans USING btree (site_id, "row");
ALTER TABLE ONLY public.access_point_rules
    ADD CONSTRAINT fk_access_point_rules_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.captures
    ADD CONSTRAINT fk_captures_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.erasures
    ADD CONSTRAINT fk_erasures_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.fix_sequences
    ADD CONSTRAINT fk_fix_sequences_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.last_fixes
    ADD CONSTRAINT fk_last_fixes_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.plans
    ADD CONSTRAINT fk_plans_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.scans
    ADD CONSTRAINT fk_scans_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.signal_counts
    ADD CONSTRAINT fk_signal_counts_site_id FOREIGN KEY (site_id) REFERENCES public.sites(id) ON DELETE CASCADE;
