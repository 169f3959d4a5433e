# So that the store is never too old for this test.
retention: { events: 30000d, samples: 30000d, reports: 30000d, rollups: 30000d }
