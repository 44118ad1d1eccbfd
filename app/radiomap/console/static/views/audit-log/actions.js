// Descriptions of the audit log's actions, which are the API's operation ids.

/** @type {Record<string, Record<string, string>>} By group title. */
export const ACTION_GROUPS = {
  "Reading devices": {
    list_devices: "Listed devices",
    get_device_location: "Read a device’s position",
    get_device_history: "Read a device’s history",
    get_site_history: "Read the history of positions",
    list_events: "Read events",
    list_visits: "Read visits",
    get_occupancy: "Read occupancy",
    stream_devices: "Streamed positions",
    stream_events: "Streamed events",
    list_receivers: "Listed receivers",
  },
  "Changing devices": {
    register_device: "Registered or edited a device",
    register_sheet: "Imported a sheet of devices",
    unregister_device: "Unregistered a device",
    erase_device: "Erased a device",
    erase_device_by_query: "Erased a device by name",
  },
  Survey: {
    post_scans: "Added scans",
    post_walk: "Added a walk",
    import_file: "Imported a file",
    export_scans: "Exported the survey",
    list_scans: "Read survey scans",
    relabel_scans: "Relabelled scans",
    delete_scans: "Deleted scans",
    start_capture: "Started a capture",
    stop_capture: "Stopped a capture",
    list_collected_scans: "Read a capture’s scans",
    dismiss_suspect: "Confirmed a scan’s location",
    restore_suspect: "Withdrew a scan’s confirmation",
    put_rule: "Set an access point rule",
    delete_rule: "Deleted an access point rule",
    put_access_point_locations: "Set access point locations",
    patch_access_point_locations: "Changed access point locations",
    delete_access_point_location: "Deleted an access point location",
  },
  Site: {
    put_site: "Created or changed a site",
    delete_site: "Deleted a site",
    upload_plan: "Uploaded a plan",
    place_plan: "Placed a plan",
    delete_plan: "Deleted a plan",
    set_levels: "Set the order of floors",
    put_zones: "Changed zones",
    import_zones: "Imported zones",
    create_webhook: "Created a webhook",
    test_webhook: "Tested a webhook",
    delete_webhook: "Deleted a webhook",
  },
  Service: {
    create_key: "Created a key",
    revoke_key: "Revoked a key",
    create_token: "Issued a token",
    back_up_database: "Backed up the database",
  },
};

const ACTION_LABELS = new Map(Object.values(ACTION_GROUPS).flatMap(Object.entries));

/** @param {string} action One that another release logged is shown as words. */
export const formatAction = (action) => ACTION_LABELS.get(action) ?? action.replaceAll("_", " ");
