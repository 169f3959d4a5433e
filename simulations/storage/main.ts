// `npm run guest:storage` keeps a guest up, so that each run of the tests need not boot one.
// With STORAGE_GUEST set, `npm run guest:storage -- SCRIPT` runs a script in that guest.
import { openLab } from "../lab/lab.ts";
import { bootGuest, guestAt } from "./guest.ts";

const [script] = process.argv.slice(2);
if (script) {
  console.log(await guestAt(process.env.STORAGE_GUEST ?? "$STORAGE_GUEST").sh(script));
} else {
  const { folder } = await bootGuest(openLab());
  console.log(`The guest is up until Ctrl-C. To use it:\n\nexport STORAGE_GUEST=${folder}`);
}
