"use strict";
// DOM helpers and page-wide events. Text enters the page only as text nodes, never as markup.

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

const DATA = JSON.parse($("#data").textContent);
const RUN = DATA.run;
const NOTICE_DURATION_MS = 6000;

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const cloneTemplate = (selector) => $(selector).content.firstElementChild.cloneNode(true);

// Scripts are coupled through three events:
//   "navigated"  the list, the current candidate or the view has changed;
//   "annotated"  a label, tag or note has changed, or has been saved;
//   "polled"     the server has answered a poll.
const emitEvent = (name) => document.dispatchEvent(new Event(name));
const onEvent = (name, listener) => document.addEventListener(name, listener);

let noticeTimer;
function showNotice(text) {
  Object.assign($("#notice"), { textContent: text, hidden: !text });
  clearTimeout(noticeTimer);
  if (text) noticeTimer = setTimeout(showNotice, NOTICE_DURATION_MS, "");
}

// `options` holds [value, text] pairs. Unchanged options are kept, to avoid a layout at each save.
function setOptions(select, options) {
  const isUnchanged = select.length === options.length && options.every(([value], i) => select.options[i].value === value);
  if (!isUnchanged) select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
}

const toOptions = (values) => values.map((value) => [value, value]);
