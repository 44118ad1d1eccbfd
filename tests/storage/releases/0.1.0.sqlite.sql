-- Written by radiomap 0.1.0. The key and the capture were given known names, and the capture, the
-- erasure and the counts were dated far ahead so that they do not expire.
BEGIN TRANSACTION;
CREATE TABLE access_point_rules (
	site_id INTEGER NOT NULL,
	access_point TEXT NOT NULL,
	replaces TEXT,
	CONSTRAINT pk_access_point_rules PRIMARY KEY (site_id, access_point),
	CONSTRAINT fk_access_point_rules_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "access_point_rules" VALUES(1,'hotspot',NULL);
INSERT INTO "access_point_rules" VALUES(1,'wap9','wap2');
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE captures (
	id TEXT NOT NULL,
	site_id INTEGER NOT NULL,
	device TEXT NOT NULL,
	location JSON NOT NULL,
	survey TEXT NOT NULL,
	started_at DOUBLE NOT NULL,
	ends_at DOUBLE NOT NULL,
	CONSTRAINT pk_captures PRIMARY KEY (id),
	CONSTRAINT fk_captures_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "captures" VALUES('0123456789ab',1,'walker','[null, null, null, null, null, null, "hall"]','capture 2027-01-04T13:25:10Z 8b86',1.79906911049086332314e+09,7000000000.0);
CREATE TABLE changes (
	id INTEGER NOT NULL,
	keys BIGINT NOT NULL,
	CONSTRAINT pk_changes PRIMARY KEY (id)
);
INSERT INTO "changes" VALUES(1,2);
CREATE TABLE deleted_sites (
	slug TEXT NOT NULL,
	revision BIGINT NOT NULL,
	CONSTRAINT pk_deleted_sites PRIMARY KEY (slug)
);
INSERT INTO "deleted_sites" VALUES('deleted',1);
CREATE TABLE erasures (
	site_id INTEGER NOT NULL,
	device_hash BLOB NOT NULL,
	erased_at DOUBLE NOT NULL,
	CONSTRAINT pk_erasures PRIMARY KEY (site_id, device_hash),
	CONSTRAINT fk_erasures_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "erasures" VALUES(1,X'1DD9FB612AAC31ECCDB1690A1CE14107CC79E9C70E2FC1485BF238B026C4F8DC',7000000000.0);
CREATE TABLE fix_sequences (
	site_id INTEGER NOT NULL,
	sequence BIGINT NOT NULL,
	CONSTRAINT pk_fix_sequences PRIMARY KEY (site_id),
	CONSTRAINT fk_fix_sequences_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "fix_sequences" VALUES(1,3);
CREATE TABLE keys (
	id TEXT NOT NULL,
	secret_hash BLOB NOT NULL,
	name TEXT NOT NULL,
	scopes TEXT NOT NULL,
	site TEXT,
	device TEXT,
	rate_limit INTEGER,
	created_at DOUBLE NOT NULL,
	CONSTRAINT pk_keys PRIMARY KEY (id),
	CONSTRAINT uq_keys_secret_hash UNIQUE (secret_hash)
);
INSERT INTO "keys" VALUES('964752455a6e',X'FD353193BCDFA2172C3D36D1CBF987AA0BE1E9135C92CE457B2F027D755657BC','test','report','clinic','cart',100,1.79906911045245742793e+09);
CREATE TABLE last_fixes (
	site_id INTEGER NOT NULL,
	device TEXT NOT NULL,
	measured_at DOUBLE NOT NULL,
	received_at DOUBLE NOT NULL,
	sequence BIGINT NOT NULL,
	building TEXT,
	floor TEXT,
	room TEXT,
	position JSON NOT NULL,
	CONSTRAINT pk_last_fixes PRIMARY KEY (site_id, device),
	CONSTRAINT fk_last_fixes_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "last_fixes" VALUES(1,'cart',1.79906911047406268123e+09,1.79906911047406268123e+09,2,'A','1','Küche','{"x": 2.0, "y": 1.5, "floor": "1", "building": "A", "room": "K\u00fcche", "latitude": 52.50000269, "longitude": 13.40003655, "accuracy_m": 7.66, "accuracy95_m": 16.86, "floor_confidence": 0.997, "room_confidence": 0.997, "revision": 4}');
CREATE TABLE plans (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	site_id INTEGER NOT NULL,
	building TEXT,
	floor TEXT,
	media_type TEXT NOT NULL,
	width_px INTEGER NOT NULL,
	height_px INTEGER NOT NULL,
	metres_per_pixel DOUBLE NOT NULL,
	x DOUBLE NOT NULL,
	y DOUBLE NOT NULL,
	image BLOB NOT NULL,
	CONSTRAINT fk_plans_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "plans" VALUES(1,1,'A','1','image/png',8,4,0.25,0.0,0.0,X'89504E470D0A1A0A0000000D49484452000000080000000401000000009BB6435D0000000B49444154789C636080000000080001B75873950000000049454E44AE426082');
CREATE TABLE scans (
	"row" INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	site_id INTEGER NOT NULL,
	received_at DOUBLE NOT NULL,
	digest BLOB NOT NULL,
	id TEXT NOT NULL,
	survey TEXT,
	device TEXT,
	measured_at DOUBLE,
	x DOUBLE,
	y DOUBLE,
	latitude DOUBLE,
	longitude DOUBLE,
	building TEXT,
	floor TEXT,
	room TEXT,
	access_points TEXT NOT NULL,
	rssi BLOB NOT NULL,
	ages_ms BLOB,
	frequencies BLOB,
	CONSTRAINT fk_scans_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE,
	CONSTRAINT uq_scans_id_site_id UNIQUE (id, site_id)
);
INSERT INTO "scans" VALUES(1,1,1.79906911040551519389e+09,X'9960EF732BFD5B2737B10E680CC6877B','metres','first walk','phone',1767261600.25,2.0,1.5,NULL,NULL,'A','1','Küche','a4:2b:8c:10:22:f1
wap2
wap3
hotspot',X'00000000000045C00000000000404EC00000000000C051C000000000000049C0',NULL,NULL);
INSERT INTO "scans" VALUES(2,1,1.79906911040551519389e+09,X'18916087F3685D9333B0ADDB6DEC30F0','degrees',NULL,NULL,NULL,NULL,NULL,52.5002,13.4001,NULL,NULL,NULL,'wap3
wap4',X'00000000008046C000000000000049C0',X'0000000000407A40000000000000F87F',X'00000000003CB440000000000000F87F');
INSERT INTO "scans" VALUES(3,1,1.79906911041177582739e+09,X'DA503E7B28C05B26DDA25CD44658290D','da503e7b28c05b26dda25cd4-1',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'shed','wap5
wap6',X'00000000000044C000000000000049C0',NULL,NULL);
INSERT INTO "scans" VALUES(4,1,1.79906911041177582739e+09,X'DA503E7B28C05B26DDA25CD44658290D','da503e7b28c05b26dda25cd4-2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'shed','wap5
wap6',X'00000000000044C000000000000049C0',NULL,NULL);
CREATE TABLE signal_counts (
	site_id INTEGER NOT NULL,
	day INTEGER NOT NULL,
	building TEXT NOT NULL,
	floor TEXT NOT NULL,
	access_point TEXT NOT NULL,
	heard DOUBLE NOT NULL,
	expected DOUBLE NOT NULL,
	missed DOUBLE NOT NULL,
	CONSTRAINT pk_signal_counts PRIMARY KEY (site_id, day, building, floor, access_point),
	CONSTRAINT fk_signal_counts_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "signal_counts" VALUES(1,81000,'A','1','',1.0,0.0,0.0);
INSERT INTO "signal_counts" VALUES(1,81000,'A','1','wap2',0.0,1.0,0.0);
INSERT INTO "signal_counts" VALUES(1,81000,'A','1','wap3',0.0,1.0,0.0);
INSERT INTO "signal_counts" VALUES(1,81000,'A','1','a4:2b:8c:10:22:f1',0.0,1.0,0.0);
CREATE TABLE sites (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	slug TEXT NOT NULL,
	name TEXT NOT NULL,
	latitude DOUBLE,
	longitude DOUBLE,
	rotation_deg DOUBLE,
	revision BIGINT NOT NULL,
	rewritten_at_revision BIGINT NOT NULL,
	scan_count BIGINT NOT NULL,
	track_secret BLOB NOT NULL,
	CONSTRAINT uq_sites_slug UNIQUE (slug)
);
INSERT INTO "sites" VALUES(1,'clinic','Clinic',52.5,13.4,30.0,4,0,4,X'3C13672A4B042DF2F077E4E49C43F01AB471B75E2B1032A75F1E99FD80C25668');
CREATE INDEX ix_last_fixes_received_at ON last_fixes (received_at);
CREATE INDEX ix_last_fixes_site_id_sequence ON last_fixes (site_id, sequence);
CREATE INDEX ix_plans_site_id ON plans (site_id);
CREATE INDEX ix_scans_site_id_row ON scans (site_id, "row");
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('sites',2);
INSERT INTO "sqlite_sequence" VALUES('scans',5);
INSERT INTO "sqlite_sequence" VALUES('plans',1);
COMMIT;
