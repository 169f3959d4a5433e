sites: { chi: 10.0.0.0/16, nyc: 10.2.0.0/16 }
# So that the store is never too old for this test.
retention: { events: 30000d, samples: 30000d, reports: 30000d, rollups: 30000d }
