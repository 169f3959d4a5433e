sites: { chi: 10.1.0.0/16, nyc: 10.2.0.0/16 }
sweeps: [{ name: yearly, cron: "0 0 29 2 *", racks: none }]
# So that the store is never too old for this test.
retention: { events: 30000d, samples: 30000d, reports: 30000d, rollups: 30000d }
