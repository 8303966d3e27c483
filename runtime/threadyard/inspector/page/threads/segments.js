// A field for each dynamic segment of a route.
import { h } from "../dom.js";

const SEGMENT = /\[+(\.\.\.)?([^\]]+)\]+/g;

export class Segments {
  node = h("span.segments-of-route", null);

  show(route, values = {}) {
    const field = ([, isList, name]) => {
      const value = Object.hasOwn(values, name) ? [values[name]].flat().join("/") : "";
      return h("input", { name, value, ariaLabel: name, placeholder: name, size: 10, isList });
    };
    this.node.replaceChildren(...[...route.matchAll(SEGMENT)].map(field));
  }

  /** Those that are filled in, as a run's input has them. */
  get values() {
    const filled = [...this.node.children].filter((field) => field.value);
    return Object.fromEntries(filled.map(({ name, value, isList }) => [name, isList ? value.split("/") : value]));
  }
}
