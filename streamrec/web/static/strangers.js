// The faces that the history knows again but cannot name.

import { $, fill, offerButton, showPicture, write } from "./dom.js";
import { confirmStranger, enrolStranger } from "./enrol.js";
import { eraseStranger } from "./erasing.js";
import { count, moment } from "./words.js";

export function showStrangers(strangers, choose) {
  $("#strangers-part").hidden = !strangers.length;
  fill($("#strangers"), "#stranger", strangers, (one) => one.stranger, (card, one) => {
    const { stranger, visits, last_seen, best_visit, may_be } = one;
    write($(".who", card), `Stranger ${stranger}`);
    write($(".may-be", card), may_be ? `may be ${may_be.name}` : "");
    write($(".visit-count", card), count(visits, "visit"));
    write($(".when", card), moment(last_seen));
    showPicture($("canvas", card), best_visit && `face?visit=${best_visit}`);
    $(".open", card).onclick = () => choose(stranger);
    offerButton($(".confirm", card), best_visit && may_be, () => confirmStranger(one));
    offerButton($(".add", card), best_visit, () => enrolStranger(one));
    $(".erase", card).onclick = () => eraseStranger(stranger);
  });
}
