// Turns off the local snmpd's 3 s cache of interface counters, which would blur a run of a few seconds.
// Usage: sites-uncache.js COMMUNITY
import snmp from "net-snmp";

/** nsCacheTimeout, for ifTable. */
const oid = "1.3.6.1.4.1.8072.1.5.3.1.2.1.3.6.1.2.1.2.2";
const options = { port: 161, transport: "udp4", timeout: 2000, retries: 5, version: snmp.Version2c } as const;
const session = snmp.createSession("127.0.0.1", process.argv[2] ?? "", options);
session.set([{ oid, type: snmp.ObjectType.Integer, value: 0 }], (error) => {
  if (error) throw error;
  session.close();
});
