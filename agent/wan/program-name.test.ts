import { expect, test } from "vitest";
import { programName } from "./program-name.ts";

test.each([
  ["rsync", "/usr/bin/rsync -a secret/ host:", "rsync"],
  ["sshd", "sshd:\u00a0alice@notty", "sshd"],
  ["prometheus-node", "/usr/bin/prometheus-node-exporter --web", "prometheus-node-exporter"],
  ["serve.py", "/usr/bin/python3 /home/a/serve.py --token x", "python3 serve.py"],
  ["python3.11", "python3.11 -u -X dev -W ignore train.py", "python3.11 train.py"],
  ["python3", "python3 -m http.server 8000", "python3 -m http.server"],
  ["python3", "python3 -umhttp.server", "python3 -m http.server"],
  ["python3", "python3 -uc password=1 other", "python3"],
  ["python3", "python3 - password", "python3"],
  ["MainThread", "node --require ./trace.js --max-old-space-size=99 dist/mirror.js", "node mirror.js"],
  ["node", "node -e password", "node"],
  ["node", "node -pe password", "node"],
  ["deno", "deno run --allow-net main.ts", "deno main.ts"],
  ["java", "java -Xmx4g -Dpassword=x -jar /opt/cache.jar", "java cache.jar"],
  ["java", "java -cp a.jar:b.jar org.example.Copy", "java org.example.Copy"],
  ["java", "java -mx4g Copy", "java Copy"],
  ["bash", "bash -o pipefail ./pull.sh", "bash pull.sh"],
  ["bash", "bash -lc password", "bash"],
  ["perl", "perl -I lib -ne password", "perl"],
  ["perl", "perl -0777ne password", "perl"],
  ["R", "/usr/lib/R/bin/exec/R --no-echo --file=fit.R --args x", "R fit.R"],
  ["php", "php -S 0.0.0.0:80", "php"],
  ["python3", "python3 /scratch/lr=0.1/train.py", "python3 train.py"],
  ["python3", "", "python3"],
])("%s, run as `%s`, is %s", (comm, line, name) => {
  expect(programName(comm, [...line.split(" "), ""])).toBe(name);
});

test("a word that is no file's name is not shown, whichever option it belongs to", () => {
  expect(programName("ruby", ["ruby", "--novel", "login('x', 'password')"])).toBe("ruby");
});
