// What the browser remembers. A browser that refuses storage only forgets.

function memory(storage) {
  const attempt = (action) => {
    try {
      return action(window[storage]);
    } catch {
      return null;
    }
  };
  return {
    get: (key) => attempt((kept) => kept.getItem(key)),
    set: (key, value) => attempt((kept) => (value ? kept.setItem(key, value) : kept.removeItem(key))),
    clear: () => attempt((kept) => kept.clear()),
  };
}

export const preferences = memory("localStorage");
export const thisTab = memory("sessionStorage");
