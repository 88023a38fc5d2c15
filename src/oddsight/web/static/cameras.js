// The cameras' health, above the editor.
import { session } from "./api.js";
import { $, h, patch } from "./dom.js";
import * as editor from "./editor.js";
import { stateOf } from "./live.js";

export const open = editor.open;

export function refresh() {
  const cells = (tag, values) => h("tr", {}, values.map((value) => h(tag, {}, value)));
  patch($("#health"),
    cells("th", ["Camera", "State", "Picture", "Frames a second", "Analysed", "Delay", "Dropped", "Connections", "Records", ""]),
    ...session.status.cameras.map((one) => cells("td", [
      one.name, stateOf(one), one.size?.join("×"), one.fps, one.analysed_fps, `${one.lag_s} s`, one.dropped_frames, one.connections,
      one.recording_problem || one.record, one.problem,
    ])));
  editor.refresh();
}
